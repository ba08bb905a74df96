import { z } from 'zod';
import {
  AlertKind,
  ApprovalStatus,
  Effect,
  EndStatus,
  OperationStatus,
  Role,
  State,
  StepStatus,
  SuspensionReason,
  TaskStatus,
  Tier,
} from './words.ts';

// What the API answers. Every value in a view is masked, and every time is ISO 8601 in UTC.

const Time = z.iso.datetime();
const Value = z.unknown();
const Failure = z.object({ code: z.string(), message: z.string(), rule: z.string().optional() });

const TaskError = z.object({
  code: z.string(),
  message: z.string(),
  retryable: z.boolean(),
  cause: z.object({ taskId: z.string(), tool: z.string(), code: z.string(), message: z.string() }).optional(),
  steps: z.array(z.int()).optional().describe('For a loop: the steps that show it.'),
});

const OtherWrite = z
  .object({ status: StepStatus, at: Time, taskId: z.string().optional(), operationId: z.string().optional() })
  .describe("Another task's write, and when it was proposed. It has no IDs if your key may not see that task.");
export type OtherWrite = z.infer<typeof OtherWrite>;

export const Step = z.object({
  index: z.int(),
  call: z.string(),
  agent: z.string(),
  fingerprint: z.string(),
  effect: Effect.optional(),
  status: StepStatus,
  input: Value,
  output: Value.optional(),
  preview: Value.optional(),
  error: Failure.optional(),
  operationId: z.string().optional(),
  approvalId: z.string().optional(),
  tier: Tier.optional(),
  editedFrom: z.int().optional(),
  warning: z.string().optional(),
});
export type Step = z.infer<typeof Step>;

export const TaskSummary = z.object({
  id: z.string(),
  agent: z.string(),
  useCase: z.string(),
  objective: z.string(),
  status: TaskStatus,
  state: State,
  ending: EndStatus.optional().describe('How the task will end, once what is in flight is settled and undone.'),
  parentId: z.string().optional(),
  stepCount: z.int(),
  startedBy: z.string(),
  createdAt: Time,
  updatedAt: Time,
  deadline: Time,
});
export type TaskSummary = z.infer<typeof TaskSummary>;

export const Task = TaskSummary.extend({
  fingerprint: z.string(),
  prunedAt: Time.optional().describe('When the retention rule deleted its objective, inputs and results.'),
  input: Value,
  steps: z.array(Step),
  messages: z.array(
    z.object({ from: z.string(), message: z.string(), question: z.string().optional(), error: Value.optional() }),
  ),
  output: Value.optional(),
  error: TaskError.optional(),
  after: z.array(z.string()).optional(),
  failedChildren: z
    .array(z.object({ taskId: z.string(), status: TaskStatus, error: TaskError, accepted: z.boolean() }))
    .optional(),
  suspension: z
    .object({
      reason: SuspensionReason,
      detail: z.string(),
      question: z.string().optional().describe('For an abstention: what `task reply` should answer.'),
      operationId: z.string().optional(),
      deadline: Time,
    })
    .optional(),
  queued: z
    .object({
      step: z.int(),
      resource: z.string().optional().describe('Absent if it waits for a write of its own tree of tasks.'),
      behind: OtherWrite.optional().describe('Absent once that has settled.'),
    })
    .optional()
    .describe('Present while a write or an undo waits for another write to settle.'),
  question: z.string().optional(),
  handover: z
    .object({
      reason: z.string(),
      summary: z.string(),
      drafts: z.array(z.int()).describe('The indexes of the steps that left a draft or a proposal.'),
    })
    .optional(),
});
export type Task = z.infer<typeof Task>;

export const Approval = z.object({
  id: z.string(),
  status: ApprovalStatus,
  taskId: z.string(),
  operationId: z.string(),
  agent: z.string(),
  objective: z.string(),
  startedBy: z.string(),
  ancestry: z
    .array(z.object({ taskId: z.string(), agent: z.string(), objective: z.string() }))
    .describe('The tasks that delegated this one, from the top.'),
  tool: z.string(),
  effect: Effect,
  category: z.string(),
  input: Value,
  facts: Value,
  preview: Value.optional(),
  resource: z.string().optional(),
  amount: z.number().optional(),
  why: z.string().describe('Why a person is asked.'),
  rules: z.array(z.string()),
  sameCalls: z
    .array(OtherWrite)
    .describe('While pending: the same call in other tasks, under way or made within a day.'),
  masked: z.array(z.string()).describe('The fields that `reveal` can show.'),
  digest: z.string(),
  needed: z.int(),
  approvers: z.array(z.string()),
  closedBy: z.string().optional(),
  createdAt: Time,
  expiresAt: Time,
});
export type Approval = z.infer<typeof Approval>;

export const Operation = z.object({
  id: z.string(),
  kind: z.enum(['write', 'undo']),
  status: OperationStatus,
  taskId: z.string(),
  step: z.int(),
  stepStatus: StepStatus,
  agent: z.string(),
  tool: z.string(),
  effect: Effect,
  input: Value,
  output: Value.optional(),
  error: Failure.optional(),
  lateAnswer: Value.optional().describe('What an attempt reported after it had lost its claim.'),
  attempts: z.int(),
  canLandUntil: Time.optional().describe('For an unknown outcome: `did_not_happen` is refused before this time.'),
  createdAt: Time,
  settledAt: Time.optional(),
});
export type Operation = z.infer<typeof Operation>;

export const Grant = z.object({
  id: z.string(),
  status: z.enum(['active', 'expired', 'revoked']),
  agent: z.string(),
  fingerprint: z.string(),
  environment: z.string(),
  useCase: z.string(),
  category: z.string(),
  tier: Tier,
  maxAmount: z.number().optional(),
  expiresAt: Time.optional(),
  override: z.string().optional(),
  evidence: z
    .object({ samples: z.int(), errors: z.int(), bound: z.number() })
    .optional()
    .describe('What it was earned on.'),
  demotedFrom: Tier.optional().describe('Present if Palier lowered a grant to this one, on recent errors.'),
  keepTier: z.boolean().optional(),
  signedBy: z.string(),
  createdAt: Time,
  revokedBy: z.string().optional(),
});
export type Grant = z.infer<typeof Grant>;

export const AgentVersion = z.object({
  agent: z.string(),
  identity: z.string(),
  version: z.string(),
  fingerprint: z.string(),
  owner: z.string(),
  environment: z.string(),
  active: z.boolean(),
  suspended: z.object({ by: z.string(), reason: z.string(), at: Time }).optional(),
  useCases: z.array(z.string()),
  tools: z.array(
    z.object({ name: z.string(), description: z.string(), effect: Effect, category: z.string(), inputSchema: Value }),
  ),
  registeredAt: Time,
});
export type AgentVersion = z.infer<typeof AgentVersion>;

export const Key = z.object({
  id: z.string(),
  subject: z.string(),
  roles: z.array(Role),
  agents: z.array(z.string()).optional(),
  createdAt: Time,
  revokedAt: Time.optional(),
});
export type Key = z.infer<typeof Key>;

export const JournalEntry = z.object({
  position: z.int(),
  chain: z.string(),
  seq: z.int(),
  at: Time,
  type: z.string(),
  actor: z.string(),
  taskId: z.string().optional(),
  data: z.record(z.string(), Value),
  digests: z.record(z.string(), z.string()).describe('The keyed digest of each value that the entry refers to.'),
  values: z.record(z.string(), Value).describe('Those values, masked.'),
  previous: z.string(),
  hash: z.string(),
});
export type JournalEntry = z.infer<typeof JournalEntry>;

export const Checkpoint = z.object({
  position: z.int().nonnegative(),
  entries: z.int().nonnegative(),
  digest: z.string(),
  at: Time,
  signature: z.string(),
});
export type Checkpoint = z.infer<typeof Checkpoint>;

export const JournalReport = z.object({
  ok: z.boolean(),
  entries: z.int(),
  chains: z.int(),
  prunedValues: z.int().describe('How often an entry refers to a value that the retention rule has deleted.'),
  problems: z.array(z.object({ chain: z.string().optional(), seq: z.int().optional(), problem: z.string() })),
});
export type JournalReport = z.infer<typeof JournalReport>;

export const Mail = z.object({
  id: z.string(),
  from: z.string(),
  to: z.string(),
  status: z.enum(['pending', 'taken', 'dead']),
  reason: z.string().optional(),
  message: z.string(),
  sentAt: Time,
});
export type Mail = z.infer<typeof Mail>;

export const Alert = z.object({
  id: z.string(),
  kind: AlertKind,
  taskId: z.string().optional().describe('Absent from an alert on an agent as a whole.'),
  agent: z.string(),
  category: z.string().optional(),
  operationId: z.string().optional(),
  message: z.string(),
  createdAt: Time,
  acknowledgedBy: z.string().optional(),
});
export type Alert = z.infer<typeof Alert>;

export const ActivePolicy = z.object({
  digest: z.string(),
  file: z.string(),
  source: z.string(),
  appliedBy: z.string(),
  appliedAt: Time,
});
export type ActivePolicy = z.infer<typeof ActivePolicy>;

export interface Page<Item> {
  items: Item[];
  next: string | null;
}
