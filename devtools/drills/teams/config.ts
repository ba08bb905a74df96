import { z } from 'zod';
import { type Agent, defineAgent } from '../../../config/agent.ts';
import { defineConfig } from '../../../config/config.ts';
import { teamTools } from '../../../config/team-tools.ts';
import type { Tool } from '../../../config/tool.ts';
import { NothingHappened } from '../../../domain/abstention.ts';
import { splitAgentName } from '../../../domain/words.ts';
import clerks from '../agents/config.ts';
import { post } from '../target/caller.ts';
import type { Prompt } from './model.ts';
import { FIRST, MEMBER, PEER, REFUSAL, SECOND, WRITE } from './moves.ts';

// The config that the workers of the team scenarios load. Its agents ask the drill what to do.

/** Each read answers with the version whose code ran it. */
function toolsOf(agent: string): Tool[] {
  const input = z.record(z.string(), z.unknown());
  const read = { input, effect: 'read', quick: true, run: () => ({ by: agent }) } as const;
  return [
    { ...read, name: 'look' },
    { ...read, name: 'poll', polled: true },
    { ...read, name: REFUSAL.tool, run: () => Promise.reject(new NothingHappened(REFUSAL.code, 'None is left.')) },
    ...(clerks.agents[0]?.tools ?? []).filter(({ name }) => name === WRITE),
    teamTools.delegate({ agents: [MEMBER, FIRST] }),
    teamTools.waitForTasks(),
    teamTools.sendMessage(),
    teamTools.waitForMessage(),
  ];
}

function agentOf(agent: string, fields: Partial<Agent>): Agent {
  const { identity, version } = splitAgentName(agent);
  return defineAgent({
    identity,
    version: String(version),
    owner: 'admin',
    instructions: `You are ${agent}.`,
    tools: toolsOf(agent),
    output: z.union([z.string(), z.looseObject({})]),
    decide({ task, steps, messages, prerequisites, children, signal }) {
      const prompt: Omit<Prompt, 'pid'> = {
        taskId: task.id,
        agent,
        steps: steps.map(({ call, error, warning }) => ({ call, code: error?.code, isWarned: warning !== undefined })),
        messages: messages.map(({ id, isNew, error }) => ({ id, isNew, error })),
        prerequisites,
        children,
      };
      return post('/decide', prompt, signal);
    },
    ...fields,
  });
}

const limits = { maxHops: 6, maxChildren: 30 };
const VERSIONS: [string, Partial<Agent>][] = [
  [FIRST, { limits, quick: true }],
  [SECOND, { limits }],
  [PEER, { limits: { maxSteps: 1000, maxHops: 1_000_000, maxRepeats: 1000 }, quick: true }],
];
const withdrawn = await post<string[]>('/withdrawn', {});

export default defineConfig({
  environment: 'development',
  agents: VERSIONS.filter(([agent]) => !withdrawn.includes(agent)).map(([agent, fields]) => agentOf(agent, fields)),
});
