import { z } from 'zod';
import { ANYONE, CONTROLLERS, create, get, Nothing, post, Reason, Value } from './route.ts';
import { Failure, StartTask } from './tasks.ts';
import { AgentName, Name, TaskStatus, Text } from './words.ts';

// A call that a program has chosen, with no agent to decide. It is a task with that one step, and has the task's ID.

export const StartCall = StartTask.pick({
  id: true,
  input: true,
  untrusted: true,
  useCase: true,
  priority: true,
}).extend({
  tool: Name,
  agent: AgentName.optional().describe('Default: the only workflow agent that has the tool.'),
  objective: Text.optional().describe('What an approver is told of its purpose.'),
});
export type StartCall = z.output<typeof StartCall>;

export const Call = z.object({
  id: z.string(),
  agent: z.string(),
  tool: z.string(),
  status: z.enum([
    'pending',
    'completed',
    'shadowed',
    'denied',
    'rejected',
    'expired',
    'failed',
    'cancelled',
    'undone',
    'undo_failed',
  ]),
  taskStatus: TaskStatus,
  operationId: z.string().optional().describe('Present for a write.'),
  verified: z.boolean().describe('The write was checked at the system of record, and stands.'),
  editedInput: Value.optional().describe('Present if an approver changed the input.'),
  output: Value.optional(),
  error: Failure.optional(),
});
export type Call = z.infer<typeof Call>;

// biome-ignore format: one route a line reads as the table that it is
export const callRoutes = {
  start: create('/v1/calls', ['starter'], 'Start one governed call, or return the one with the same ID and request', StartCall, Call),
  show: get('/v1/calls/{id}', ANYONE, 'Show what has come of a governed call', Nothing, Call),
  undo: post('/v1/calls/{id}/undo', CONTROLLERS, 'Undo a governed call, or cancel it if it is still open', Reason, Call),
};
