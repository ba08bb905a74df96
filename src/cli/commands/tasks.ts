import { z } from 'zod';
import type { Api } from '../../domain/api.ts';
import { AwaitTask, StartTask } from '../../domain/requests.ts';
import { ROUTES } from '../../domain/routes.ts';
import type { Step, Task } from '../../domain/views.ts';
import { hasEnded } from '../../domain/words.ts';
import { switchFlag } from '../fields.ts';
import { brief, details, table, toSeconds } from '../layout.ts';
import { command } from '../route-command.ts';
import { quoted } from '../terminal.ts';

const POLL_MS = 30_000;

const Waiting = z.strictObject({
  until: AwaitTask.shape.until,
  timeoutMs: z.int().nonnegative().optional().describe('give up after this long (default: never)'),
});
type Waiting = z.output<typeof Waiting>;

function isReached({ status }: Task, until: Waiting['until']): boolean {
  return hasEnded(status) || (until === 'paused' && status !== 'running' && status !== 'blocked');
}

/** The route answers within a minute, so a longer wait asks again. */
async function waitFor(api: Api, id: string, { until, timeoutMs = Number.POSITIVE_INFINITY }: Waiting): Promise<Task> {
  const giveUpAt = Date.now() + timeoutMs;
  for (;;) {
    const task = await api.tasks.wait(id, { until, timeoutMs: Math.max(0, Math.min(POLL_MS, giveUpAt - Date.now())) });
    if (isReached(task, until) || Date.now() >= giveUpAt) return task;
  }
}

function waitFailure(task: Task, { until }: Waiting): string | false {
  if (task.status === 'failed') return `The task failed (${task.error?.code}).`;
  if (task.status === 'cancelled') return 'The task was cancelled.';
  return !isReached(task, until) && `The time ran out, and the task is still ${task.status}.`;
}

function resultOf({ error, output, preview }: Step): string {
  return error ? brief(`${error.code}: ${error.message}`, 200) : brief(JSON.stringify(output ?? preview) ?? '');
}

function nextMove({ id, status, steps, suspension }: Task): string | undefined {
  const task = quoted(id);
  if (suspension?.reason === 'unknown_outcome' && suspension.operationId)
    return `Check the target, then: palier operation resolve ${quoted(suspension.operationId)} happened|did_not_happen`;
  const moves: Partial<Record<Task['status'], string>> = {
    awaiting_approval: `To decide: palier approval approve|reject ${steps.at(-1)?.approvalId ?? `--task ${task}`}`,
    awaiting_reply: `To answer: palier task reply ${task} "your answer"`,
    suspended: `To go on: palier task resume|complete|cancel ${task}`,
    handed_over: `To go on: palier task resume|complete|cancel ${task}`,
    shadowed: 'Some writes were recorded and not run. A grant lets them run: palier grant add --help',
  };
  return moves[status];
}

function view(task: Task): string[] {
  const { id, status, steps, messages, stepCount, fingerprint: _fingerprint, ...rest } = task;
  const rows = table(steps, {
    step: (step) => step.index,
    call: (step) => brief(step.call),
    status: (step) => step.status,
    input: (step) => brief(JSON.stringify(step.input)),
    result: resultOf,
  });
  const move = nextMove(task);
  return [
    ...details({ id, status, ...rest, messages }),
    ...(steps.length > 0 ? ['', ...rows] : []),
    ...(steps.length < stepCount
      ? [`${steps.length} of ${stepCount} steps are shown. See task show --from-step.`]
      : []),
    ...(move ? ['', move] : []),
  ];
}

const { tasks } = ROUTES;

export const taskCommands = [
  command(tasks.start, {
    fields: StartTask.extend({ wait: switchFlag('wait until the task needs a person or has ended') }),
    positional: ['agent', 'objective'],
    async run({ api, fields: { wait, ...request } }) {
      const task = await (await api()).tasks.start(request);
      return wait ? waitFor(await api(), task.id, { until: 'paused' }) : task;
    },
    view,
    failure: (task, { wait = false }) => wait && waitFailure(task, { until: 'paused' }),
  }),
  command(tasks.list, {
    columns: {
      id: (task) => task.id,
      status: (task) => task.status,
      agent: (task) => task.agent,
      steps: (task) => task.stepCount,
      started: (task) => toSeconds(task.createdAt),
      objective: (task) => brief(task.objective),
    },
  }),
  command(tasks.show, { view }),
  command(tasks.wait, {
    summary: 'Show a task once it needs a person or has ended',
    fields: Waiting,
    run: async ({ api, id, fields }) => waitFor(await api(), id, fields),
    view,
    failure: waitFailure,
  }),
  command(tasks.cancel, { view }),
  command(tasks.suspend, { view }),
  command(tasks.resume, { view }),
  command(tasks.reply, { positional: ['message'], view }),
  command(tasks.complete, { view }),
];
