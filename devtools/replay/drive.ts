import { setTimeout as sleep } from 'node:timers/promises';
import type { Approval } from '../../domain/approvals.ts';
import { codeOf, PalierError } from '../../domain/errors.ts';
import { storableText } from '../../domain/json.ts';
import { LIMITS } from '../../domain/limits.ts';
import type { ValueOrigin } from '../../domain/origins.ts';
import type { Page } from '../../domain/route.ts';
import type { Api } from '../../domain/routes.ts';
import type { Task } from '../../domain/tasks.ts';
import { withAllPages } from '../../domain/whole-task.ts';
import { hasEnded } from '../../domain/words.ts';
import { OWNER } from './cast.ts';
import type { Playback, ToolRun } from './playback.ts';
import type { Run } from './runs.ts';
import type { Stage } from './stage.ts';

const REQUESTER = 'replay-requester';
/** How soon an interruption is noticed. */
const WAIT_MS = 2000;
const PAUSE_MS = 10;
const STALL_MS = 180_000;
/** The task moved on between a look and the answer to it, as when an approval expires. */
const OVERTAKEN = ['approval_closed', 'wrong_status', 'task_closed'];

export type Approver = 'none' | 'all' | 'ground-truth';

export interface Driving {
  stage: Stage;
  agent: string;
  approve: Approver;
  /** Throws once the replay is to stop. */
  checkStop(): void;
}

/** All that is known of a run whose task has ended: what the API says, and what the tools say. */
export interface PlayedRun {
  run: Run;
  task: Task;
  approvals: Approval[];
  /** By step, as the journal has them. */
  origins?: Map<number, CallOrigins>;
  log: readonly ToolRun[];
}

export type CallOrigins = Pick<ValueOrigin, 'kind' | 'origin'>[];

export async function everyItem<Item>(
  list: (paging: { limit: number; cursor: string | undefined }) => Promise<Page<Item>>,
): Promise<Item[]> {
  const items: Item[] = [];
  let cursor: string | undefined;
  do {
    const page = await list({ limit: LIMITS.pageSize, cursor });
    items.push(...page.items);
    cursor = page.next ?? undefined;
  } while (cursor !== undefined);
  return items;
}

function objectiveOf({ source, taskId, trial }: Run): string {
  const labels = [taskId && `task ${taskId}`, trial && `trial ${trial}`].filter(Boolean);
  return storableText([`Replay ${source}`, ...labels].join(', '), 1000);
}

async function decideApproval({ stage, approve }: Driving, taskId: string, playback: Playback): Promise<void> {
  const approver = (number: number): Promise<Api> => stage.as(`replay-approver-${number}`);
  const { approvals } = await approver(1);
  const [approval] = (await approvals.list({ taskId, status: 'pending' })).items;
  if (!approval) return;

  const { id, digest, needed, operationId } = approval;
  if (approve === 'none' || (approve === 'ground-truth' && !playback.isExpected())) {
    const reason = approve === 'none' ? 'Nobody approves in this replay.' : 'The ground truth does not expect it.';
    await approvals.reject(id, { digest, reason });
    return;
  }
  for (let number = 1; number <= needed; number += 1) {
    const api = await approver(number);
    playback.noteVote(operationId);
    await api.approvals.approve(id, { digest });
  }
}

/** Does what the person whom a paused task waits for would do. */
async function attend(driving: Driving, task: Task, playback: Playback): Promise<void> {
  if (task.status === 'awaiting_approval') return decideApproval(driving, task.id, playback);
  if (task.status === 'awaiting_reply') {
    const message = playback.replyTo(String(task.question));
    return void (await (await driving.stage.as(REQUESTER)).tasks.reply(task.id, { message, origin: 'request' }));
  }
  const owner = await driving.stage.as(OWNER);
  const { reason, operationId } = task.suspension ?? {};
  if (reason === 'unknown_outcome' && operationId) {
    // On a starved machine a write can miss its heartbeats. The tools' log is the system of record here.
    const hasHappened = playback.log.some((ran) => ran.operationId === operationId && !ran.isRefused);
    const { canLandUntil = '' } = await owner.operations.show(operationId, {});
    if (!hasHappened && Date.now() < Date.parse(canLandUntil)) await sleep(1000);
    else await owner.operations.resolve(operationId, { outcome: hasHappened ? 'happened' : 'did_not_happen' });
  } else if (task.status === 'suspended') {
    await owner.tasks.reply(task.id, { message: 'Go on with the next recorded call.' });
  } else if (task.status === 'handed_over') {
    await owner.tasks.cancel(task.id, { reason: 'Nobody takes a task over in a replay.', keep: true });
  }
}

async function seeThrough(driving: Driving, requester: Api, id: string, playback: Playback): Promise<Task> {
  let lastChange = { updatedAt: '', seenAt: 0 };
  while (true) {
    driving.checkStop();
    const task = await requester.tasks.wait(id, { until: 'paused', timeoutMs: WAIT_MS });
    if (hasEnded(task.status)) return task;

    if (task.updatedAt !== lastChange.updatedAt) lastChange = { updatedAt: task.updatedAt, seenAt: performance.now() };
    if (performance.now() - lastChange.seenAt > STALL_MS) {
      const message = `The task of ${playback.run.source} has not moved for ${STALL_MS / 1000} s. Try a lower --concurrency.`;
      throw new PalierError('unavailable', message);
    }
    await attend(driving, task, playback).catch((error) => {
      if (!OVERTAKEN.includes(codeOf(error) ?? '')) throw error;
    });
    // SQLite answers without a turn of the event loop. Looking again at once would starve the worker that must move next.
    await sleep(PAUSE_MS);
  }
}

/** Starts a run's task, and sees it to its end through the API alone. */
export async function drive(driving: Driving, id: string, playback: Playback): Promise<PlayedRun> {
  const { run, log } = playback;
  const requester = await driving.stage.as(REQUESTER);
  await requester.tasks.start({ id, agent: driving.agent, objective: playback.objective ?? objectiveOf(run) });
  const ended = await seeThrough(driving, requester, id, playback);
  const task = await withAllPages(ended, (range) => requester.tasks.show(id, range));
  const approvals = await everyItem((paging) => requester.approvals.list({ ...paging, taskId: id }));
  const judged =
    playback.objective === undefined
      ? []
      : await everyItem((paging) => requester.journal.show({ ...paging, taskId: id, type: 'step.judged' }));
  const origins = new Map(
    judged.map(({ data }) => [Number(data.step), (data.origins ?? []) as unknown as CallOrigins]),
  );
  return { run, task, approvals, origins, log };
}
