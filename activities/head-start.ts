import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Tool } from '../config/tool.ts';
import type { CheckedDecision } from '../domain/decision.ts';
import type { Next, Target } from '../domain/protocol.ts';
import { PALIER } from '../ledger/actor.ts';
import type { Gathered } from '../ledger/gateway/gather.ts';
import { judgeProposal } from '../ledger/gateway/propose.ts';
import { claimRead } from '../ledger/gateway/read.ts';
import { advance } from '../ledger/tasks/advance.ts';
import type { TaskChange } from '../ledger/tasks/change.ts';
import { isDue, type Job } from '../ledger/tasks/job.ts';
import { changeTask, type TaskWork } from '../ledger/tasks/transaction.ts';
import { QUICK_MS } from './carry-on.ts';
import { gatherWithoutFacts } from './gather.ts';
import type { ServedAgent } from './served-agent.ts';

// A call whose tool has neither facts nor a preview can be judged without asking any other system. So it is judged in
// the transaction that stores its decision, which saves two transactions and a flush. Before that commits,
// only the tool's schema, `resource` and `amount` have run, which are functions of the input alone.

export interface Deciding extends Target {
  /** Whether the current activity would carry on with this work. */
  fits(next: Next): boolean;
}

/** What comes next. If that is a read which has been allowed already, it comes with its job. */
export type Onward = Next & { claimed?: Job };

/** A schema that has had to wait is asking something, so from then on it runs only once its call is stored and due. */
const waitsToParse = new WeakSet<Tool>();

async function gatherAhead(
  { agent }: ServedAgent,
  decision: CheckedDecision | undefined,
): Promise<Gathered | undefined> {
  if (!decision || !('call' in decision) || decision.fault) return undefined;
  const tool = agent.tools.find(({ name }) => name === decision.call);
  if (!tool || tool.builtIn || tool.facts || tool.preview || waitsToParse.has(tool)) return undefined;
  const gathered = await Promise.race([gatherWithoutFacts(tool, decision.input, QUICK_MS), nextTurn(undefined)]);
  if (!gathered) waitsToParse.add(tool);
  return gathered?.kind === 'answered' ? gathered : undefined;
}

async function judgeAtOnce(
  change: TaskChange,
  seq: number,
  gathered: Gathered,
  { fits }: Deciding,
): Promise<Job | undefined> {
  change.actor = PALIER;
  const due = await advance(change);
  const step = change.openStep;
  if (!step || !fits(due)) return undefined;
  if (isDue(due, 'read', seq)) return claimRead(change, step, gathered);
  if (isDue(due, 'propose', seq)) await judgeProposal(change, step, gathered);
  return undefined;
}

/** Runs `record`, which stores `decision` if that still stands, and adds no step but the decision's. */
export async function storeDecision(
  served: ServedAgent,
  target: Deciding,
  decision: CheckedDecision | undefined,
  record: TaskWork<unknown>,
): Promise<Onward> {
  const gathered = await gatherAhead(served, decision);
  const { result: claimed, next } = await changeTask(served.ledger, target.taskId, async (change, due) => {
    const seq = change.task.stepCount;
    await record(change, due);
    return gathered && change.task.stepCount > seq ? judgeAtOnce(change, seq, gathered, target) : undefined;
  });
  return claimed && isDue(next, 'read', claimed.step.seq) ? { ...next, claimed } : next;
}
