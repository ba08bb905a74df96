import { trace } from '@opentelemetry/api';
import type { Config } from '../config/config.ts';
import type { SignVote } from '../domain/approvals.ts';
import { validate } from '../domain/errors.ts';
import { type Api, buildApi } from '../domain/routes.ts';
import { signVote } from '../domain/signed-vote.ts';
import type { Task } from '../domain/tasks.ts';
import { toTraceparent, traceparentIn } from '../domain/traces.ts';
import { Subject } from '../domain/words.ts';
import type { Caller } from '../service/caller.ts';
import type { ServiceOptions } from '../service/service.ts';
import { remoteApi } from './remote.ts';
import type { AgentsOf, TypedTasks } from './typed.ts';
import { type Watch, watchRemote, watchStore } from './watch.ts';

export interface ClientOptions extends ServiceOptions {
  /** A Palier server. Without one the client opens the store itself. Default: `PALIER_URL`, if there is no store's URL. */
  url?: string;
  /** Fixes the caller's subject and roles. Default, over HTTP: `PALIER_API_KEY`. */
  apiKey?: string;
  /** Who a client on the store acts as when it has no key. Holding the secret key, it has every role. Default: `program`. */
  subject?: string;
}

export type Client = Omit<Api, 'tasks'> & {
  tasks: Omit<Api['tasks'], 'start'> & {
    // As a method, so that a typed client is a `Client` too.
    start(request: Parameters<Api['tasks']['start']>[0]): Promise<Task>;
    /** Gives each event of a task once, in order, until the task has ended. It reconnects by itself. */
    watch: Watch;
  };
  approvals: {
    /** Signs a vote with the client's key, as the input of the `approval` signal. It asks no server. */
    sign(id: string, request: SignVote): Promise<string>;
  };
  close(): Promise<void>;
};

/** The client of a config: it starts only that config's agents, with their inputs, and knows their outputs. */
export type ClientOf<Of extends Config> = [AgentsOf<Of>] extends [never] ? Client : TypedClient<Of>;

export interface TypedClient<Of extends Config> extends Omit<Client, 'tasks'> {
  tasks: Omit<Client['tasks'], 'start' | 'show' | 'wait'> & TypedTasks<AgentsOf<Of>>;
}

function clientOf(api: Api, watch: Watch, apiKey: string | undefined, close: Client['close']): Client {
  const sign: Client['approvals']['sign'] = (id, request) => signVote(apiKey, id, request);
  return { ...api, tasks: { ...api.tasks, watch }, approvals: { ...api.approvals, sign }, close };
}

/** The span that the calling code is in, if OpenTelemetry knows of one. */
export function activeTraceparent(): string | undefined {
  const span = trace.getActiveSpan()?.spanContext();
  return span && traceparentIn(toTraceparent(span));
}

async function openClient(options: ClientOptions): Promise<Client> {
  const { env } = process;
  const url = options.url ?? (options.databaseUrl || env.PALIER_DATABASE_URL ? undefined : env.PALIER_URL);
  if (url) {
    const remote = { url, apiKey: options.apiKey ?? env.PALIER_API_KEY, traceparent: activeTraceparent };
    return clientOf(remoteApi(remote), watchRemote(remote), remote.apiKey, async () => {});
  }

  const subject = validate(Subject, options.subject ?? 'program', 'subject', 'invalid_config');
  const trusted: Caller = { subject, keyId: null, roles: ['admin'], identities: undefined };
  // Loaded only here, so that a client over HTTP starts without Temporal's or a database's code.
  const service = await (await import('../service/service.ts')).openService(options);
  const apiWith = (signal?: AbortSignal): Api =>
    buildApi(async (route, id, request) => {
      const caller = options.apiKey === undefined ? trusted : await service.authenticate(options.apiKey);
      return service.answer({ caller: { ...caller, traceparent: activeTraceparent() }, route, id, request, signal });
    });
  return clientOf(apiWith(), watchStore(apiWith), options.apiKey, () => service.close());
}

/** A client of a Palier server, or one that works on the store and Temporal directly. Both have the same methods. */
export function createClient<Of extends Config = Config>(options: ClientOptions = {}): Promise<ClientOf<Of>> {
  return openClient(options) as Promise<ClientOf<Of>>;
}
