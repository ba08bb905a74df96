import type { z } from 'zod';
import type { Agent } from '../config/agent.ts';
import type { Logger } from '../config/log.ts';
import type { Tool, ToolContext } from '../config/tool.ts';
import { PalierError } from '../domain/errors.ts';
import type { AgentManifest } from '../domain/manifest.ts';
import type { Part } from '../domain/masking.ts';
import { pathsFor, rememberSecrets, secretValues } from '../domain/masking.ts';
import type { Outcome } from '../domain/outcome.ts';
import { asResult } from '../domain/outcome.ts';
import type { Hook } from '../domain/transitions.ts';
import { agentName } from '../domain/words.ts';
import type { Ledger } from '../ledger/ledger.ts';
import { assertMayRun, type Job } from '../ledger/tasks/job.ts';
import { type Changed, changeTask, type TaskWork } from '../ledger/tasks/transaction.ts';

/** One agent version as this worker serves it. */
export interface ServedAgent {
  ledger: Ledger;
  agent: Agent;
  manifest: AgentManifest;
  queue: string;
  log: Logger;
}

/** The first transaction of any work. Work for another version, or for a newer registration of this one, is left to others. */
export function begin<Result>(
  { ledger, manifest, queue }: ServedAgent,
  taskId: string,
  work: TaskWork<Result>,
): Promise<Changed<Result | undefined>> {
  return changeTask<Result | undefined>(ledger, taskId, (change, due) => {
    if (!change.rights.agent(manifest.fingerprint).isCurrent) {
      throw new PalierError('fingerprint_changed', `This worker's ${agentName(manifest)} is out of date. Restart it.`);
    }
    const isOurs = 'queue' in due && due.queue === queue;
    return isOurs ? work(change, due) : undefined;
  });
}

/** The only way to the functions of a tool that reach other systems: it is given out for one function, and only if the step's stored state permits that. */
export function toolFor({ agent }: ServedAgent, job: Job, hook: Hook): Tool {
  assertMayRun(job.step, hook);
  const tool = agent.tools.find(({ name }) => name === job.tool.name);
  if (!tool) throw new PalierError('unknown_tool', `${agentName(agent)} no longer has the tool ${job.tool.name}.`);
  return tool;
}

/** Each function gets its own copy of every value, so that none can change what was judged, approved or stored. */
export function contextOf(job: Job, signal: AbortSignal): ToolContext & { output: unknown } {
  const { task, facts, output } = job;
  return { ...copy({ task, facts: facts ?? undefined, output }), operationId: job.step.id, token: undefined, signal };
}

export function copy<Value>(value: Value): Value {
  return JSON.parse(JSON.stringify(value));
}

/** Holds a tool's answer to the limits. Its secrets are known to the log from here on, before anything is stored. */
export async function toolResult(
  job: Job,
  part: Part,
  outcome: Outcome<unknown>,
  what: string,
  schema?: z.ZodType,
): Promise<Outcome> {
  const result = await asResult(outcome, what, schema);
  const paths = pathsFor(job.tool.secrets, part);
  if (result.kind === 'answered' && paths.length > 0) rememberSecrets(secretValues(result.value, paths));
  return result;
}
