import { describeIssues } from '../../domain/errors.ts';
import { type Json, jsonFault } from '../../domain/json.ts';
import type { Spawn } from '../../domain/protocol.ts';
import { TEAM_INPUTS, type TeamToolName } from '../../domain/teams.ts';
import type { Gathered } from '../gateway/gather.ts';
import { claimRead, closeRead } from '../gateway/read.ts';
import { sendMessage, waitForMessage } from '../messages/tools.ts';
import type { StepRow } from '../store/tables.ts';
import type { TaskChange } from '../tasks/change.ts';
import { stopStep } from '../tasks/steps.ts';
import { delegate } from './delegate.ts';
import { listTasks, waitForTasks } from './task-list.ts';
import type { Progress, TeamTool } from './tool.ts';

const TOOLS: Record<TeamToolName, TeamTool<never>> = {
  delegate,
  wait_for_tasks: waitForTasks,
  list_tasks: listTasks,
  send_message: sendMessage,
  wait_for_message: waitForMessage,
};

async function gather(change: TaskChange, step: StepRow, name: TeamToolName): Promise<Gathered> {
  const unfit = (why: string): Gathered => ({
    kind: 'unfit',
    code: 'invalid_input',
    message: `The input is invalid: ${why}`,
  });
  const parsed = TEAM_INPUTS[name].safeParse(await change.open(step.proposedRef));
  if (!parsed.success) return unfit(describeIssues(parsed.error.issues));
  const offered = change.rights.tool(step).builtIn?.agents ?? [];
  if ('agent' in parsed.data && !offered.includes(parsed.data.agent))
    return unfit(`agent: must be one of ${offered.join(', ')}`);
  const described = await TOOLS[name].describe?.(change, parsed.data as never);
  return {
    kind: 'answered',
    input: parsed.data as Json,
    particulars: { facts: null, resource: undefined, amount: undefined, ...described },
  };
}

async function progressOf(change: TaskChange, step: StepRow): Promise<Progress> {
  const name = step.tool as TeamToolName;
  if (step.status === 'executing')
    return (await TOOLS[name].poll?.(change, step, (await change.open(step.inputRef)) as never)) ?? {};
  const job = await claimRead(change, step, await gather(change, step, name));
  if (!job) return {};
  step.status = 'executing';
  return TOOLS[name].start(change, step, job.input as never);
}

/** Takes a call of a built-in tool through the gateway, and as far as it can go. Gives a child that is to be started. */
export async function workBuiltIn(change: TaskChange, step: StepRow): Promise<Spawn | undefined> {
  const progress = await progressOf(change, step);
  if ('error' in progress) await stopStep(change, step, 'failed', progress.error);
  else if (!('output' in progress)) return progress.spawn;
  else {
    const fault = jsonFault(progress.output, `The result of ${step.tool}`);
    if (fault)
      await stopStep(change, step, 'failed', {
        code: 'result_too_large',
        message: `${fault.message} Ask for fewer tasks at a time.`,
      });
    else closeRead(change, step, progress.output);
  }
  return undefined;
}
