import type { ValueOrigin } from '../domain/origins.ts';
import type { Step, Task } from '../domain/tasks.ts';
import { brief, details, table } from './layout.ts';
import { quoted } from './terminal.ts';

const ERROR_LENGTH = 200;
const INDENT = '    ';

type TaskError = NonNullable<Task['error']>;

const errorText = ({ code, message }: { code: string; message: string }): string => `${code}: ${message}`;

function resultOf({ error, output, preview }: Step): string {
  return error ? brief(errorText(error), ERROR_LENGTH) : brief(JSON.stringify(output ?? preview) ?? '');
}

function errorFields({ cause, steps, retryable, ...error }: TaskError): object {
  return {
    error: errorText(error),
    retryable: retryable ? 'yes' : 'no',
    cause: cause && `${cause.tool} in ${cause.taskId}: ${errorText(cause)}`,
    loopSteps: steps?.join(', '),
  };
}

function stepLines(steps: readonly Step[]): string[] {
  if (steps.length === 0) return [];
  const rows = table(steps, {
    step: (step) => step.index,
    call: (step) => brief(step.call),
    status: (step) => step.status,
    input: (step) => brief(JSON.stringify(step.input)),
    result: resultOf,
  });
  return [...rows, ...steps.flatMap(({ index, warning }) => (warning ? `Warning at step ${index}: ${warning}` : []))];
}

function failedChildLines({ failedChildren = [] }: Task): string[] {
  if (failedChildren.length === 0) return [];
  return table(failedChildren, {
    failedChild: (child) => child.taskId,
    status: (child) => child.status,
    accepted: (child) => (child.accepted ? 'yes' : 'no'),
    error: (child) => brief(errorText(child.error), ERROR_LENGTH),
  });
}

function nextMove({ id, status, steps, nextStep, suspension, queued }: Task): string | undefined {
  const task = quoted(id);
  if (queued?.behind?.operationId)
    return `It waits for another write: palier operation show ${queued.behind.operationId}`;
  if (suspension?.reason === 'unknown_outcome' && suspension.operationId)
    return `Run palier operation take ${quoted(suspension.operationId)}, check the target, then: palier operation resolve ${quoted(suspension.operationId)} happened|did_not_happen`;
  const approvalId = nextStep === undefined ? steps.at(-1)?.approvalId : undefined;
  const moves: Partial<Record<Task['status'], string>> = {
    awaiting_approval: `To decide: palier approval approve|reject ${approvalId ?? `--task ${task}`}`,
    awaiting_reply: `To answer: palier task reply ${task} "your answer"`,
    suspended: `To go on: palier task resume|relaunch|complete|cancel ${task}`,
    handed_over: `To go on: palier task resume|relaunch|complete|cancel ${task}`,
    shadowed: 'Some writes were recorded and not run. A grant lets them run: palier grant add --help',
  };
  return moves[status];
}

export function taskView(task: Task): string[] {
  const { fingerprint: _print, failedChildren: _failed, nextStep, ...shown } = task;
  const { id, status, steps, messages, stepCount, error, ...rest } = shown;
  const move = nextMove(task);
  const cut = `${steps.length} of ${stepCount} steps are shown. See task show --from-step${nextStep === undefined ? '' : ` ${nextStep}`}.`;
  const sections = [
    [...stepLines(steps), ...(steps.length < stepCount ? [cut] : [])],
    failedChildLines(task),
    move ? [move] : [],
  ];
  return [
    ...details({ id, status, ...rest, ...(error && errorFields(error)), messages }),
    ...sections.flatMap((lines) => (lines.length > 0 ? ['', ...lines] : [])),
  ];
}

function branchLines(task: Task): string[] {
  const { id, status, agent, objective, after, output, error, suspension } = task;
  const facts = details({
    objective: brief(objective, ERROR_LENGTH),
    after,
    suspended: suspension && `${suspension.reason}: ${suspension.detail}`,
    result: output === undefined ? undefined : brief(JSON.stringify(output), ERROR_LENGTH),
    ...(error && errorFields(error)),
  });
  return [`${id}  ${status}  ${agent}`, ...[...facts, ...stepLines(task.steps)].map((line) => `| ${line}`)];
}

/** Each task with its steps, and its children indented below it. */
export function treeView(tasks: readonly Task[]): string[] {
  const ids = new Set(tasks.map(({ id }) => id));
  const byParent = new Map<string | undefined, Task[]>();
  for (const task of tasks) {
    const parentId = task.parentId !== undefined && ids.has(task.parentId) ? task.parentId : undefined;
    byParent.set(parentId, [...(byParent.get(parentId) ?? []), task]);
  }
  const below = (parentId: string | undefined, indent: string): string[] =>
    (byParent.get(parentId) ?? []).flatMap((task) => [
      '',
      ...branchLines(task).map((line) => indent + line),
      ...below(task.id, indent + INDENT),
    ]);
  return below(undefined, '').slice(1);
}

/** A passage stays inside quotes, where it cannot pass for Palier's own words. */
export function originLines(origins: readonly ValueOrigin[] = []): string[] {
  return origins.flatMap(({ argument, value, isDoubtful, says, passage }) => [
    `${isDoubtful ? 'Warning' : 'Origin'}: ${argument} is ${JSON.stringify(value)}. ${says}`,
    ...(passage === undefined ? [] : [`  ${JSON.stringify(passage.replace(/\s+/g, ' '))}`]),
  ]);
}
