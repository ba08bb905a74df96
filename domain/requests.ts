import { z } from 'zod';
import { LIMITS } from './limits.ts';
import { CallDescription } from './policy.ts';
import { MAX_PREREQUISITES, OnPrerequisiteFailure } from './team.ts';
import { Checkpoint, Mail } from './views.ts';
import {
  AgentName,
  AlertKind,
  ApprovalStatus,
  Name,
  OperationStatus,
  Role,
  Subject,
  TaskId,
  TaskStatus,
  Text,
  Tier,
} from './words.ts';

// What the API accepts. Unknown fields are refused, since a misspelt bound would otherwise be no bound.

const Id = z.string().min(1).max(LIMITS.idLength);
/** A number, which a query string gives as text. */
const count = (min: number, max: number) => z.coerce.number<number>().int().min(min).max(max);

export const Nothing = z.strictObject({});
export const Reason = z.strictObject({ reason: Text.optional() });

export const Paging = z.strictObject({
  limit: count(1, LIMITS.pageSize).default(100),
  cursor: z
    .string()
    .regex(/^\d{1,15}$/, 'must be the `next` of an earlier page')
    .optional(),
});
export type Paging = z.output<typeof Paging>;

export const StartTask = z.strictObject({
  id: TaskId.optional(),
  agent: AgentName,
  objective: Text,
  input: z.unknown().optional(),
  useCase: Name.optional(),
  after: z.array(TaskId).max(MAX_PREREQUISITES).optional().describe('The tasks that must end first.'),
  onPrerequisiteFailure: OnPrerequisiteFailure.optional(),
});
export type StartTask = z.output<typeof StartTask>;

export const RunPlan = z.strictObject({
  id: TaskId.optional(),
  tasks: z
    .array(StartTask.extend({ id: Name }))
    .min(1)
    .max(LIMITS.planTasks),
});
export type RunPlan = z.output<typeof RunPlan>;

export const ShowTask = z.strictObject({
  fromStep: count(0, 2 ** 31 - 1).default(0),
  maxSteps: count(0, LIMITS.pageSize).default(LIMITS.pageSize),
});
export type ShowTask = z.output<typeof ShowTask>;

export const AwaitTask = z.strictObject({
  until: z
    .enum(['paused', 'ended'])
    .default('paused')
    .describe('`paused` also returns when the task needs a person; `ended` waits for its end.'),
  timeoutMs: count(0, 60_000).default(30_000),
});

export const ListTasks = Paging.extend({
  status: TaskStatus.optional(),
  agent: AgentName.optional(),
  plan: TaskId.optional(),
  startedBy: Subject.optional().describe('Only the tasks of this person or program.'),
  search: z
    .string()
    .max(LIMITS.idLength)
    .regex(/\S/, 'must not be empty')
    .optional()
    .describe(
      'Words that the ID, agent, starter or objective must hold. A page looks through 1,000 tasks, so it can be empty and still have a next.',
    ),
});
export const Relaunch = Reason.extend({ agent: AgentName });
export const CancelTask = Reason.extend({ keep: z.boolean().optional() });
export const Reply = z.strictObject({ message: Text });
export const CompleteTask = Reason.extend({ output: z.unknown().optional() });

export const ListApprovals = Paging.extend({ status: ApprovalStatus.optional(), taskId: TaskId.optional() });
export const Approve = Reason.extend({ digest: Id, input: z.record(z.string(), z.unknown()).optional() });
export type Approve = z.output<typeof Approve>;
export const Reject = Reason.extend({ digest: Id.optional(), errorKind: Name.optional() });
export type Reject = z.output<typeof Reject>;
export const Reveal = Reason.extend({ field: z.string().min(1).max(2000) });

export const ListOperations = Paging.extend({ status: OperationStatus.optional(), taskId: TaskId.optional() });
export const Resolve = Reason.extend({
  outcome: z.enum(['happened', 'did_not_happen', 'retry']),
  output: z.unknown().optional(),
});
export type Resolve = z.output<typeof Resolve>;

export const AddGrant = z.strictObject({
  agent: AgentName,
  category: Name,
  tier: Tier,
  useCase: Name.optional(),
  maxAmount: z.number().nonnegative().optional(),
  expiresAt: z.iso.datetime({ offset: true }).optional(),
  override: Text.optional(),
  keepTier: z
    .boolean()
    .optional()
    .describe('For a rehearsal, with an override in development: errors do not lower it.'),
});
export type AddGrant = z.output<typeof AddGrant>;
export const ListGrants = Paging.extend({
  agent: AgentName.optional(),
  status: z.enum(['active', 'expired', 'revoked']).optional(),
});

export const CreateKey = z.strictObject({
  subject: Subject,
  roles: z.array(Role).min(1).max(Role.options.length),
  agents: z.array(Name).min(1).max(LIMITS.pageSize).optional(),
});
export type CreateKey = z.output<typeof CreateKey>;
export const RevokeKey = Reason.extend({
  keep: z.boolean().optional().describe('For a routine rotation: the tasks and votes made with the key stand.'),
});

export const ListJournal = Paging.extend({
  taskId: TaskId.optional(),
  type: Name.optional(),
  actor: z
    .string()
    .min(1)
    .max(2 * LIMITS.nameLength + 1)
    .optional()
    .describe('Only what this person or agent did.'),
  since: z.iso.datetime({ offset: true }).optional().describe('Only from this time on, such as 2030-01-31T09:00:00Z.'),
  until: z.iso.datetime({ offset: true }).optional().describe('Only before this time.'),
  order: z.enum(['oldest', 'newest']).optional().describe('Which come first (default: oldest).'),
});
export type ListJournal = z.output<typeof ListJournal>;
export const VerifyAgainst = z.strictObject({ checkpoint: Checkpoint });

export const ListMail = Paging.extend({ status: Mail.shape.status.optional(), taskId: TaskId.optional() });

export const ListAlerts = Paging.extend({
  status: z.enum(['open', 'acknowledged']).optional(),
  kind: AlertKind.optional(),
  agent: AgentName.optional(),
});

export const PolicyFile = z.strictObject({ source: z.string(), file: z.string().max(1000).default('policy.yaml') });
export const ExplainCall = z.strictObject({ call: CallDescription, policy: PolicyFile.optional() });
export const TestPolicy = z.strictObject({ cases: PolicyFile, policy: PolicyFile.optional() });
