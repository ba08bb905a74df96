import type { Hooks } from '../config/adapted-tool.ts';
import type { Tool, ToolContext } from '../config/tool.ts';
import type { Untyped } from '../config/typing.ts';
import { NothingHappened } from '../domain/abstention.ts';
import { hasName, messageOf } from '../domain/errors.ts';
import { isObject, storableText } from '../domain/json.ts';
import { createMasker } from '../domain/masking.ts';

// What the adapters for HTTP and MCP share in telling "nothing happened" from "unknown".

const EXCERPT_LENGTH = 2000;

/** A request that never left, for a fault that waiting seldom mends. To a read this is a failure worth another try; to a write, a refusal. */
export class NotSent extends Error {
  override readonly name = 'NotSent';
}

function changedNothing(error: unknown): boolean {
  return ['NotSent', 'NothingHappened', 'Abstention'].some((name) => hasName(error, name));
}

/** Wraps each request that may change something. */
export type Writing = <Answer>(send: () => Promise<Answer>) => Promise<Answer>;

/** Runs a write or an undo, which may be several requests. It says that nothing happened only if that holds of all. */
export async function asWrite<Result>(work: (writing: Writing) => Result | PromiseLike<Result>): Promise<Result> {
  let mayHaveLanded = 0;
  const writing: Writing = (send) => {
    mayHaveLanded += 1;
    return send().catch((error: unknown) => {
      if (changedNothing(error)) mayHaveLanded -= 1;
      throw error;
    });
  };
  try {
    return await work(writing);
  } catch (error) {
    if (mayHaveLanded > 0 && changedNothing(error))
      throw new Error(`An earlier request may have taken effect. Then: ${messageOf(error)}`);
    throw hasName(error, 'NotSent') ? new NothingHappened('unreachable', messageOf(error)) : error;
  }
}

/** Gives a function that shortens a target's words for an error, less the credentials that the target was given. */
export function excerpter(credentials: readonly (string | undefined)[]): (text: string) => string {
  const values = credentials.flatMap((value = '') => [value, value.split(' ').at(-1) ?? '']);
  const masker = createMasker(values.filter((value) => value.length >= 8));
  return (text) => storableText(masker.text(text.slice(0, 50 * EXCERPT_LENGTH)).trim(), EXCERPT_LENGTH);
}

type Hook = (input: Untyped, context: Untyped) => Untyped;

/** Hands each of an operator's functions the adapter's way to the target. Only an undo's `run` is `writing`. */
export function bindHooks<Reach>(
  { facts, preview, lookup, verify, compensate }: Hooks<Untyped, Untyped, Untyped, Reach>,
  reach: (context: ToolContext, writing?: Writing) => Reach,
): Pick<Tool, 'facts' | 'preview' | 'lookup' | 'verify' | 'compensate'> {
  // Whatever is not a function is left as it is, for `defineTool` to refuse by name.
  const reading = (hook: Hook | undefined): Untyped =>
    typeof hook === 'function'
      ? (input: unknown, context: ToolContext) => hook(input, { ...context, ...reach(context) })
      : hook;
  const undoing = (hook: Hook): Hook =>
    typeof hook === 'function'
      ? (input, context) => asWrite((writing) => hook(input, { ...context, ...reach(context, writing) }))
      : hook;
  const undo = isObject(compensate) && {
    ...compensate,
    run: undoing(compensate.run),
    lookup: reading(compensate.lookup),
  };
  return {
    facts: reading(facts),
    preview: reading(preview),
    lookup: reading(lookup),
    verify: reading(verify),
    compensate: undo || compensate,
  };
}

/** `Retry-After` holds seconds or a date. Some providers add a finer header of their own. */
export function retryAfterMs(headers: Record<string, unknown>, now: number): number | undefined {
  const number = (text: unknown): number => (/^\s*\d+(\.\d+)?\s*$/.test(String(text)) ? Number(text) : Number.NaN);
  const named = headers['retry-after'];
  const waitMs = [number(headers['retry-after-ms']), number(named) * 1000, Date.parse(String(named)) - now].find(
    Number.isFinite,
  );
  return waitMs === undefined ? undefined : Math.max(0, Math.ceil(waitMs));
}

/** The wait that an answer asks for. A date is reckoned by the server's own clock, where the answer gives that. */
export function retryAfterIn(headers: Headers): number | undefined {
  return retryAfterMs(Object.fromEntries(headers), Date.parse(headers.get('date') ?? '') || Date.now());
}
