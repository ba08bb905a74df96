import { z } from 'zod';
import { ValueOrigin } from './origins.ts';
import { get, Id, Nothing, OVERSEERS, Paging, page, post, Reason, Time, Value } from './route.ts';
import { OtherWrite } from './tasks.ts';
import { ApprovalStatus, DurationMs, Effect, Name, TaskId } from './words.ts';

export const Approval = z.object({
  id: z.string(),
  status: ApprovalStatus,
  taskId: z.string(),
  workflowId: z.string().describe("The task's workflow in Temporal, to which a signed vote is sent."),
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
  origins: z
    .array(ValueOrigin)
    .optional()
    .describe('Where its sensitive values came from: up to 50, the doubtful first.'),
  sameCalls: z
    .array(OtherWrite)
    .describe('While pending: the same call in other tasks, under way or made within a day.'),
  messages: z
    .array(z.object({ from: z.string(), message: z.string(), at: Time }))
    .optional()
    .describe('What people wrote that the agent had not read when it chose this call. Each changes the digest.'),
  masked: z.array(z.string()).describe('The fields that `reveal` can show.'),
  digest: z.string(),
  needed: z.int(),
  approvers: z.array(z.string()),
  closedBy: z.string().optional(),
  createdAt: Time,
  expiresAt: Time,
});
export type Approval = z.infer<typeof Approval>;

export const ListApprovals = Paging.extend({ status: ApprovalStatus.optional(), taskId: TaskId.optional() });
export const Approve = Reason.extend({ digest: Id, input: z.record(z.string(), z.unknown()).optional() });
export type Approve = z.output<typeof Approve>;
export const Reject = Reason.extend({ digest: Id.optional(), errorKind: Name.optional() });
export type Reject = z.output<typeof Reject>;
export const Reveal = Reason.extend({ field: z.string().min(1).max(2000) });

export const SignVote = z.strictObject({
  digest: z
    .string()
    .regex(/^[0-9a-f]{64}$/, "must be the approval's whole digest: 64 digits of hex")
    .describe('The digest of what you saw.'),
  reject: z.boolean().optional().describe('Rejects the call instead.'),
  expiresInMs: DurationMs.default(3_600_000).describe('How long a worker will still count it.'),
});
export type SignVote = z.input<typeof SignVote>;

const Revealed = z.object({ field: z.string(), value: z.unknown() });

// biome-ignore format: one route a line reads as the table that it is
export const approvalRoutes = {
  list: get('/v1/approvals', OVERSEERS, 'List approvals, oldest first', ListApprovals, page(Approval)),
  show: get('/v1/approvals/{id}', OVERSEERS, 'Show an approval', Nothing, Approval),
  approve: post('/v1/approvals/{id}/approve', ['approver'], 'Approve a call, as it is or edited', Approve, Approval),
  reject: post('/v1/approvals/{id}/reject', ['approver'], 'Reject a call', Reject, Approval),
  reveal: post('/v1/approvals/{id}/reveal', ['approver'], 'Show a masked field of a pending approval, and journal that', Reveal, Revealed),
};
