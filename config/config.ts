import { z } from 'zod';
import { validate } from '../domain/errors.ts';
import { agentName, Name } from '../domain/words.ts';
import { type Agent, AgentShape, uniqueBy } from './agent.ts';
import { type Channel, ChannelShape } from './channel.ts';

export interface Config {
  /** Shown to the policy. Only `development` lets a known version change, and lets an override reach `auto`. */
  environment: string;
  /** The policy file, relative to the config file. It is applied where the store has no policy, and by `palier dev`. */
  policy?: string;
  agents: Agent[];
  /** Where people are told of approvals, questions and alerts. */
  notifications?: Channel[];
}

const ConfigShape = z.strictObject({
  environment: Name,
  policy: z.string().min(1).optional(),
  notifications: z
    .array(ChannelShape)
    .max(50)
    .superRefine(uniqueBy(({ name }) => name))
    .optional(),
  agents: z
    .array(AgentShape)
    .min(1)
    .superRefine(uniqueBy(agentName))
    .superRefine((agents, context) => {
      agents.forEach((agent, at) => {
        const others = agents
          .filter((other) => other !== agent && !other.takesCalls)
          .flatMap((other) => [other.identity, agentName(other)]);
        if (agent.fallback === undefined || others.includes(agent.fallback)) return;
        const message = `${agent.fallback} is not another agent of this config that takes tasks`;
        context.addIssue({ code: 'custom', path: [at, 'fallback'], message });
      });
    }),
});

/** A config whose agents the compiler knows, for `createClient<typeof config>()`. */
export interface TypedConfig<_Agents extends Agent[]> extends Config {}

/** Checks a config at once. */
export function defineConfig<Agents extends Agent[] | [] = Agent[]>(
  config: Omit<Config, 'agents'> & { agents: Agents },
): TypedConfig<Agents> {
  validate(ConfigShape, config, 'The config', 'invalid_config');
  return config;
}
