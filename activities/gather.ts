import type { Tool } from '../config/tool.ts';
import { describeIssues, messageOf } from '../domain/errors.ts';
import { type Json, jsonFault } from '../domain/json.ts';
import type { Outcome } from '../domain/outcome.ts';
import type { Gathered, GatherJob, Guess, Unfit } from '../ledger/gateway/gather.ts';
import { invoke } from './invoke.ts';
import { contextOf, copy, type ServedAgent, toolFor, toolResult } from './served-agent.ts';

async function parseInput(tool: Tool, input: Json, timeoutMs: number): Promise<Outcome | Unfit> {
  const unfit = (message: string): Unfit => ({ kind: 'unfit', code: 'invalid_input', message });
  const parsed = await invoke(() => tool.input.safeParseAsync(copy(input)), timeoutMs);
  if (parsed.kind !== 'answered') return unfit(`The input could not be parsed: ${parsed.message}`);
  if (!parsed.value.success) return unfit(`The input is invalid: ${describeIssues(parsed.value.error.issues)}`);
  const fault = jsonFault(parsed.value.data, 'The parsed input');
  return fault ? unfit(fault.message) : { kind: 'answered', value: copy(parsed.value.data as Json) };
}

function measure(tool: Tool, input: Json, facts: Json): Gathered {
  const particulars: { resource?: unknown; amount?: unknown } = {};
  for (const [name, type] of [
    ['resource', 'string'],
    ['amount', 'number'],
  ] as const) {
    if (!tool[name]) continue;
    const unfit = (why: string): Unfit => ({
      kind: 'unfit',
      code: `invalid_${name}`,
      message: `The call has no valid ${name}: ${why}`,
    });
    try {
      particulars[name] = tool[name](copy(input), copy(facts) ?? undefined);
    } catch (error) {
      return unfit(messageOf(error));
    }
    if (typeof particulars[name] !== type) return unfit(`it is of type ${typeof particulars[name]}, not ${type}.`);
  }
  const { resource, amount } = particulars as { resource?: string; amount?: number };
  return { kind: 'answered', input, particulars: { facts, resource, amount } };
}

/** Works out the resource and the amount where they follow from the input alone, as they mostly do. */
function guess(tool: Tool, input: Json): Guess {
  const unread: Guess['unread'] = [];
  const tryWithout = (name: 'resource' | 'amount', type: string): unknown => {
    let isUsed = false;
    // The proxy's handler is itself a proxy, which notices whatever is done to the first.
    const notice = (): never => {
      isUsed = true;
      throw new Error('The facts have not been read.');
    };
    try {
      const value = tool[name]?.(copy(input), new Proxy({}, new Proxy({}, { get: notice })));
      if (!tool[name] || (typeof value === type && !isUsed)) return value;
    } catch {
      // If it fails with the facts too, that is reported then.
    }
    unread.push(name);
    return undefined;
  };
  return { resource: tryWithout('resource', 'string'), amount: tryWithout('amount', 'number'), unread } as Guess;
}

/** Reads the facts of a parsed input, unless none could save the call, and works out its resource and amount. */
async function gatherFor(served: ServedAgent, job: GatherJob, input: Json): Promise<Gathered> {
  const tool = toolFor(served, job, 'facts');
  if (!tool.facts) return measure(tool, input, null);
  const denied = job.screen?.(input, guess(tool, input));
  if (denied) return denied;
  const read = (signal: AbortSignal): unknown =>
    tool.facts?.(copy(input), { ...contextOf(job, signal), facts: undefined });
  const facts = await toolResult(
    job,
    'facts',
    await invoke(read, job.tool.timeoutMs),
    `What the facts of ${tool.name} gave`,
  );
  return facts.kind === 'answered' ? measure(tool, input, facts.value) : facts;
}

/** Finds out all that the gateway needs. An input is parsed once only, so that a default cannot change under it. */
export async function gather(served: ServedAgent, job: GatherJob): Promise<Gathered> {
  if (job.step.callDigest !== null) return gatherFor(served, job, job.input);
  const input = await parseInput(toolFor(served, job, 'facts'), job.input, job.tool.timeoutMs);
  return input.kind === 'answered' ? gatherFor(served, job, input.value) : input;
}

/** The same for a tool that has no facts, which takes only its schema, its `resource` and its `amount`. */
export async function gatherWithoutFacts(tool: Tool, proposed: Json, timeoutMs: number): Promise<Gathered> {
  const input = await parseInput(tool, proposed, timeoutMs);
  return input.kind === 'answered' ? measure(tool, input.value, null) : input;
}
