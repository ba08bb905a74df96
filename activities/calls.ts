import { setTimeout as sleep } from 'node:timers/promises';
import { Context } from '@temporalio/activity';
import type { Tool } from '../config/tool.ts';
import { describeIssues, messageOf } from '../domain/errors.ts';
import type { Json } from '../domain/json.ts';
import { isObject, jsonFault } from '../domain/json.ts';
import type { Outcome } from '../domain/outcome.ts';
import { asResult } from '../domain/outcome.ts';
import type { Next, Target } from '../domain/protocol.ts';
import { signToken } from '../domain/token.ts';
import type { Gathered, GatherJob, Guess, Unfit } from '../ledger/gateway/gather.ts';
import { claimRead, gatherJobFor, recordRead } from '../ledger/gateway/gather.ts';
import type { Claim } from '../ledger/gateway/writes.ts';
import { beginProposal, claimWrite, judgeProposal, recordPreview, takeAttempt } from '../ledger/gateway/writes.ts';
import type { OperationJob } from '../ledger/operations/attempts.ts';
import {
  operationStillHeld,
  recordAttempt,
  recordVerification,
  settlementUsed,
  takeOperation,
} from '../ledger/operations/attempts.ts';
import type { Lookup } from '../ledger/operations/settlement.ts';
import { maySendAgain, settleUnknown } from '../ledger/operations/settlement.ts';
import { isOutage } from '../ledger/store/store.ts';
import type { OperationRow, StepRow } from '../ledger/store/task-rows.ts';
import type { TaskChange } from '../ledger/tasks/change.ts';
import type { Job } from '../ledger/tasks/steps.ts';
import { jobFor, stepDue, stepStillDue } from '../ledger/tasks/steps.ts';
import type { Changed } from '../ledger/tasks/transaction.ts';
import { changeTask } from '../ledger/tasks/transaction.ts';
import type { ServedAgent } from './invoke.ts';
import { begin, contextOf, copy, invoke, toolFor, toolResult } from './invoke.ts';

// The activities that call a tool's functions. Each has one shape: a transaction asks the ledger for the job, the
// user's code runs outside any transaction, and another transaction records what came of it if the job is still due.

async function parseInput(tool: Tool, input: Json, timeoutMs: number): Promise<Outcome | Unfit> {
  const unfit = (message: string): Unfit => ({ kind: 'unfit', code: 'invalid_input', message });
  const parsed = await invoke(() => tool.input.safeParseAsync(copy(input)), timeoutMs);
  if (parsed.kind !== 'answered') return unfit(`The input could not be parsed: ${parsed.message}`);
  if (!parsed.value.success) return unfit(`The input is invalid: ${describeIssues(parsed.value.error.issues)}`);
  const fault = jsonFault(parsed.value.data, 'The parsed input');
  return fault ? unfit(fault.message) : { kind: 'answered', value: copy(parsed.value.data as Json) };
}

function measure(tool: Tool, input: Json, facts: Json): Gathered {
  const details: { resource?: unknown; amount?: unknown } = {};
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
      details[name] = tool[name](copy(input), copy(facts) ?? undefined);
    } catch (error) {
      return unfit(messageOf(error));
    }
    if (typeof details[name] !== type) return unfit(`it is of type ${typeof details[name]}, not ${type}.`);
  }
  const { resource, amount } = details as { resource?: string; amount?: number };
  return { kind: 'answered', input, details: { facts, resource, amount } };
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
      // A proxy cannot notice being compared, so a function that names a second parameter is taken to use it.
      if (Number(tool[name]?.length) > 1) notice();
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

export async function read(served: ServedAgent, { taskId, at }: Target): Promise<Next> {
  const begun = await begin(served, taskId, (change, due) => {
    const step = stepDue(change, due, 'read', at);
    return step && gatherJobFor(change, step);
  });
  const proposed = begun.result;
  if (!proposed) return begun.next;

  const gathered = await gather(served, proposed);
  const claimed = await changeTask(served.ledger, taskId, (change, due) => {
    const step = stepStillDue(change, due, 'read', proposed);
    return step && claimRead(change, step, gathered);
  });
  return claimed.result ? runRead(served, claimed.result) : claimed.next;
}

/** Runs a read that the gateway has allowed, and records what came of it. */
export async function runRead(served: ServedAgent, job: Job): Promise<Next> {
  const tool = toolFor(served, job, 'run');
  const answer = await invoke((signal) => tool.run(copy(job.input), contextOf(job, signal)), job.tool.timeoutMs);
  const outcome = await toolResult(job, 'output', answer, `The result of ${tool.name}`, tool.output);
  return (await changeTask(served.ledger, job.task.id, (change) => recordRead(change, job, outcome))).next;
}

/** Takes a write through `propose` and `prepare`, to where it is confirmed, kept or refused. */
export async function propose(served: ServedAgent, { taskId, at }: Target): Promise<Next> {
  const begun = await begin(served, taskId, (change, due) => {
    const step = stepDue(change, due, 'propose', at);
    return step && beginProposal(change, step);
  });
  const proposed = begun.result;
  if (!proposed) return begun.next;

  const gathered = await gather(served, proposed);
  const judged = await changeTask(served.ledger, taskId, (change, due) => {
    const step = stepStillDue(change, due, 'propose', proposed);
    return step && judgeProposal(change, step, gathered);
  });
  const job = judged.result;
  if (!job) return judged.next;

  const tool = toolFor(served, job, 'preview');
  const answer = await invoke((signal) => tool.preview?.(copy(job.input), contextOf(job, signal)), job.tool.timeoutMs);
  const preview = await toolResult(job, 'preview', answer, `The preview of ${tool.name}`);
  const prepared = await changeTask(served.ledger, taskId, (change, due) => {
    const step = stepStillDue(change, due, 'propose', job);
    return step && recordPreview(change, step, preview);
  });
  return prepared.next;
}

/** Asks the target about an operation. Only a plain `{ found: false }` means not found; anything odd is a failure. */
export async function lookUp(served: ServedAgent, job: OperationJob): Promise<Lookup> {
  if (!settlementUsed(job.operation).lookup) return { saw: 'no_lookup' };
  const isUndo = job.operation.kind === 'undo';
  const startedAt = served.ledger.now();

  const answer = await invoke(async (signal) => {
    const tool = toolFor(served, job, isUndo ? 'compensate.lookup' : 'lookup');
    const context = { ...contextOf(job, signal), operationId: job.operation.id };
    const found: unknown = await (isUndo ? tool.compensate : tool)?.lookup?.(copy(job.input), context);
    if (!isObject(found) || typeof found.found !== 'boolean')
      throw new Error('lookup must return { found: true } or { found: false }.');
    if (!found.found) return undefined;
    if (isUndo || found.output === undefined) return { kind: 'answered', value: undefined } as const;
    return toolResult(
      job,
      'output',
      { kind: 'answered', value: found.output },
      `The result of ${tool.name}`,
      tool.output,
    );
  }, job.tool.timeoutMs);

  if (answer.kind !== 'answered') return { saw: 'failed', failure: answer };
  const result = answer.value;
  return result?.kind === 'answered' || result?.kind === 'invalid'
    ? { saw: 'found', result }
    : { saw: 'not_found', startedAt };
}

const RECORD_PATIENCE_MS = 45_000;
const RECORD_PAUSE_MS = 250;

async function call(served: ServedAgent, { job, token: claims }: Claim): Promise<Outcome> {
  const isUndo = job.step.state === 'undo';
  const tool = toolFor(served, job, isUndo ? 'compensate' : 'run');
  const token = await signToken(served.ledger.keyring.tokenKey, claims);
  // The deadline runs from the claim, so a process that was frozen until now sends nothing.
  const timeLeftMs = claims.expiresAtMs - served.ledger.now();
  if (timeLeftMs <= 0)
    return { kind: 'refused', code: 'not_sent', message: 'The call was not sent, as its time had run out.' };

  const answer = await invoke(
    (signal) => {
      const context = { ...contextOf(job, signal), operationId: claims.operationId, token };
      if (!isUndo) return tool.run(copy(job.input), context);
      if (!tool.compensate) throw new Error(`${tool.name} no longer has a compensate.`);
      return tool.compensate.run(copy(job.input), context);
    },
    timeLeftMs,
    { committed: true },
  );
  if (isUndo && answer.kind === 'answered') return { kind: 'answered', value: null };
  return toolResult(job, 'output', answer, `The result of ${tool.name}`, tool.output);
}

/** Sends one claimed attempt and records what came of it. */
export async function send(served: ServedAgent, claim: Claim): Promise<Next> {
  const outcome = await call(served, claim);
  // A retry by Temporal would come without the answer, which exists only here. So it is held through a short outage.
  const giveUpAt = Date.now() + RECORD_PATIENCE_MS;
  while (true) {
    try {
      return (await changeTask(served.ledger, claim.token.taskId, (change) => recordAttempt(change, claim, outcome)))
        .next;
    } catch (error) {
      if (!isOutage(error) || Date.now() > giveUpAt) throw error;
      await sleep(RECORD_PAUSE_MS);
    }
  }
}

type Operating = 'execute' | 'undo';
type Claimer = (change: TaskChange, step: StepRow, operation: OperationRow) => Promise<Claim | undefined>;

/** Runs the lookup and reads the facts, and gives the function that claims on their answers, in a transaction. */
async function prepareClaim(served: ServedAgent, job: OperationJob): Promise<Claimer> {
  const { status, attempt, kind } = job.operation;
  const lookup: Lookup = attempt > 0 ? await lookUp(served, job) : { saw: 'no_lookup' };
  if (status === 'unknown') return (change, step, operation) => settleUnknown(change, step, operation, lookup);

  const gathered = kind === 'write' ? await gather(served, job) : undefined;
  return async (change, step, operation) => {
    if (!(await maySendAgain(change, step, operation, lookup))) return undefined;
    return gathered ? claimWrite(change, step, operation, gathered) : takeAttempt(change, step, operation, {});
  };
}

async function claim(served: ServedAgent, action: Operating, job: OperationJob): Promise<Changed<Claim | undefined>> {
  const claimer = await prepareClaim(served, job);
  return changeTask(served.ledger, job.task.id, async (change, due) => {
    const step = stepStillDue(change, due, action, job);
    const operation = await operationStillHeld(change, job);
    return step && operation && claimer(change, step, operation);
  });
}

/** Runs a write or an undo: settles an attempt that is in doubt, claims the next if one is due, and sends it. */
export async function operate(served: ServedAgent, action: Operating, { taskId, at }: Target): Promise<Next> {
  const { attempt, currentAttemptScheduledTimestampMs: scheduledAt } = Context.current().info;
  const { result: job, next } = await begin(served, taskId, (change, due) => {
    const step = stepDue(change, due, action, at);
    return step && takeOperation(change, step, { scheduledAt, isRetry: attempt > 1, tools: served.manifest.tools });
  });
  // Taking it up may have shown that only a person can settle it.
  if (!job || next.do !== action) return next;

  const claimed = await claim(served, action, job);
  return claimed.result ? send(served, claimed.result) : claimed.next;
}

export async function verify(served: ServedAgent, { taskId, at }: Target): Promise<Next> {
  const { result: job, next } = await begin(served, taskId, (change, due) => {
    const step = stepDue(change, due, 'verify', at);
    return step && jobFor(change, step);
  });
  if (!job) return next;

  const call = (signal: AbortSignal): unknown =>
    toolFor(served, job, 'verify').verify?.(copy(job.input), contextOf(job, signal));
  const outcome = await asResult(await invoke(call, job.tool.timeoutMs), `What the verify of ${job.tool.name} gave`);
  const recorded = await changeTask(served.ledger, taskId, (change, due) => {
    const step = stepStillDue(change, due, 'verify', job);
    return step && recordVerification(change, step, outcome);
  });
  return recorded.next;
}
