import { createLogger, type Logger } from '../config/log.ts';
import { resolveSettings, type SettingsOptions } from '../config/settings.ts';
import { isPalierError, messageOf, PalierError, validate } from '../domain/errors.ts';
import { assertJson } from '../domain/json.ts';
import { LIMITS } from '../domain/limits.ts';
import { maskShapes } from '../domain/masking.ts';
import type { NamedRoute } from '../domain/routes.ts';
import { type Jwks, jwksOf } from '../domain/token.ts';
import { openLedger } from '../ledger/ledger.ts';
import type { Line } from '../ledger/outbox/line.ts';
import { connectLine } from '../ledger/outbox/outbox.ts';
import { unreachable } from '../ledger/outbox/reachability.ts';
import { isOutage } from '../ledger/store/store.ts';
import type { Asking } from './caller.ts';
import { authenticate, type Caller, requireRole } from './caller.ts';
import { HANDLERS } from './handlers.ts';
import { logIdsOf } from './log-ids.ts';
import { linkTemporal } from './temporal.ts';

type AnyHandler = (asking: Asking, request: unknown) => Promise<unknown>;

export interface DeskOptions extends SettingsOptions {
  log?: Logger;
  /** The clock, for tests of what happens at a given time. */
  now?: () => number;
}

export interface Inquiry {
  caller: Caller;
  route: NamedRoute;
  id: string;
  request: unknown;
  signal?: AbortSignal;
}

/** Where every request is answered, whether it came over HTTP or from the embedding program. */
export interface Desk extends Line {
  jwks: Jwks;
  temporalNamespace: string;
  /** Runs work that no route stands for, with its failures reported as a route's are. */
  guarded<Result>(work: () => Promise<Result>): Promise<Result>;
  authenticate(key: string | undefined): Promise<Caller>;
  answer(inquiry: Inquiry): Promise<unknown>;
  /** Says which of the store and Temporal cannot be reached. */
  unreachable(): Promise<string[]>;
  /** Ends the waits in progress, so that a server can drain. */
  interrupt(): void;
  close(): Promise<void>;
}

function handle(line: Line, { caller, route, id, request }: Inquiry, isAbandoned: () => boolean): Promise<unknown> {
  requireRole(caller, route);
  if (typeof id !== 'string' || id.length > LIMITS.idLength + 1) {
    throw new PalierError('invalid_request', `An ID is text of at most ${LIMITS.idLength} characters.`);
  }
  assertJson(id, 'The ID');
  assertJson(request, 'The request');
  const handler = (HANDLERS as unknown as Record<string, Record<string, AnyHandler>>)[route.noun]?.[route.verb];
  if (!handler) throw new Error(`No handler for ${route.noun}.${route.verb}.`);
  return handler({ ...line, caller, id, isAbandoned }, validate(route.request, request, 'The request is invalid'));
}

/** The edge: whatever went wrong leaves as one kind of error, with no secret in its text. */
async function translated<Result>(
  log: Logger,
  work: () => Promise<Result>,
  about?: (cause: unknown) => Promise<object>,
): Promise<Result> {
  try {
    return await work();
  } catch (cause) {
    if (isPalierError(cause)) throw new PalierError(cause.code, maskShapes(cause.message));
    log.error(
      { ...(await about?.(cause)), cause: messageOf(cause), stack: (cause as Error)?.stack },
      'A request failed',
    );
    if (isOutage(cause)) throw new PalierError('unavailable', 'The store cannot be reached. Try again.', { cause });
    throw new PalierError('internal', 'Palier failed. Its log has the cause.', { cause });
  }
}

export async function openDesk(options: DeskOptions = {}): Promise<Desk> {
  const { log = createLogger(), now } = options;
  const settings = resolveSettings(options);
  const ledger = await openLedger({ ...settings, now });
  const link = linkTemporal(settings.temporal);
  const line = connectLine({ ledger, log, temporal: link.client });
  let isClosing = false;

  return {
    ...line,
    jwks: jwksOf(ledger.keyring.tokenKey),
    temporalNamespace: settings.temporal.namespace,
    guarded: (work) => translated(log, work),
    authenticate: (key) => translated(log, () => authenticate(ledger, key)),
    answer: (inquiry) =>
      translated(
        log,
        async () => {
          const isAbandoned = (): boolean => isClosing || (inquiry.signal?.aborted ?? false);
          // Through JSON, so that a program gets the very answer that HTTP gives.
          return JSON.parse(JSON.stringify(await handle(line, inquiry, isAbandoned)));
        },
        (cause) => logIdsOf(ledger, inquiry, cause),
      ),
    unreachable: () => unreachable(ledger.store, () => link.check()),
    interrupt() {
      isClosing = true;
    },
    async close() {
      isClosing = true;
      await link.close();
      await ledger.store.close();
    },
  };
}
