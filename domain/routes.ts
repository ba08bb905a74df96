import { z } from 'zod';
import * as autonomy from './autonomy.ts';
import { CONSOLE_ROUTES } from './console.ts';
import { OUTSIDE_ROUTES } from './outside.ts';
import { PEOPLE_ROUTES } from './people.ts';
import { CaseResult, Explanation, Finding } from './policy.ts';
import * as ask from './requests.ts';
import {
  ADMIN,
  ANYONE,
  AUDITORS,
  create,
  get,
  OVERSEERS,
  page,
  post,
  type Route,
  type RouteTable,
  STEERERS,
} from './route.ts';
import * as view from './views.ts';

export type { Route };

const Findings = z.object({ ok: z.boolean(), findings: z.array(Finding) });
const Cases = z.object({ ok: z.boolean(), cases: z.array(CaseResult) });
const Applied = view.ActivePolicy.extend({ warnings: z.array(Finding) });
const StartedPlan = z.object({ id: z.string(), tasks: z.array(view.TaskSummary) });
const Revealed = z.object({ field: z.string(), value: z.unknown() });

/** The whole API. The client, the HTTP server, the OpenAPI document and the role checks all derive from this table. */
// biome-ignore format: one route a line reads as the table that it is
export const ROUTES = {
  tasks: {
    start: create('/v1/tasks', ['starter'], 'Start a task, or return the one with the same ID and request', ask.StartTask, view.Task),
    list: get('/v1/tasks', ANYONE, 'List tasks, newest first', ask.ListTasks, page(view.TaskSummary)),
    show: get('/v1/tasks/{id}', ANYONE, 'Show a task and its steps', ask.ShowTask, view.Task),
    wait: get('/v1/tasks/{id}/wait', ANYONE, 'Show a task once it needs a person or has ended, or at the timeout', ask.AwaitTask, view.Task),
    cancel: post('/v1/tasks/{id}/cancel', STEERERS, 'Cancel a task, and undo what can be undone', ask.CancelTask, view.Task),
    suspend: post('/v1/tasks/{id}/suspend', STEERERS, 'Hold a task before its next call', ask.Reason, view.Task),
    resume: post('/v1/tasks/{id}/resume', STEERERS, 'Let a suspended or handed-over task go on', ask.Reason, view.Task),
    reply: post('/v1/tasks/{id}/reply', STEERERS, "Answer the agent's question or abstention", ask.Reply, view.Task),
    complete: post('/v1/tasks/{id}/complete', STEERERS, 'Finish a suspended or handed-over task by hand', ask.CompleteTask, view.Task),
    relaunch: post('/v1/tasks/{id}/relaunch', ['owner'], 'Give an open task, with its steps so far, to another agent version', ask.Relaunch, view.Task),
    tree: get('/v1/tasks/{id}/tree', ANYONE, 'Show a task or a plan with every step of every descendant', ask.Paging, page(view.Task)),
  },
  plans: {
    run: create('/v1/plans', ['starter'], 'Start a whole graph of tasks, or none of it', ask.RunPlan, StartedPlan),
  },
  messages: {
    list: get('/v1/messages', ANYONE, 'List mail between tasks, dead letters included, oldest first', ask.ListMail, page(view.Mail)),
  },
  approvals: {
    list: get('/v1/approvals', OVERSEERS, 'List approvals, oldest first', ask.ListApprovals, page(view.Approval)),
    show: get('/v1/approvals/{id}', OVERSEERS, 'Show an approval', ask.Nothing, view.Approval),
    approve: post('/v1/approvals/{id}/approve', ['approver'], 'Approve a call, as it is or edited', ask.Approve, view.Approval),
    reject: post('/v1/approvals/{id}/reject', ['approver'], 'Reject a call', ask.Reject, view.Approval),
    reveal: post('/v1/approvals/{id}/reveal', ['approver'], 'Show a masked field of a pending approval, and journal that', ask.Reveal, Revealed),
  },
  reviews: {
    list: get('/v1/reviews', OVERSEERS, 'List the proposals, drafts and sampled actions to review, oldest first', autonomy.ListReviews, page(autonomy.Review)),
    show: get('/v1/reviews/{id}', OVERSEERS, "Show a review, by its operation's ID", ask.Nothing, autonomy.Review),
    submit: post('/v1/reviews/{id}/submit', ['approver', 'owner'], 'Say whether a call was correct, needed correcting or was wrong', autonomy.SubmitReview, autonomy.Review),
    apply: post('/v1/reviews/{id}/apply', ['approver'], 'Run a draft that you have accepted, as a call that you have approved', ask.Nothing, autonomy.Review),
  },
  evidence: {
    list: get('/v1/evidence', OVERSEERS, "List a version's samples, each with its source, newest first", autonomy.ListEvidence, page(autonomy.Sample)),
    curve: get('/v1/evidence/curve', OVERSEERS, "Show a category's error rate and bound over time", autonomy.CurveOf, autonomy.Curve),
    record: post('/v1/evidence', ['owner'], 'Count writes of a log that were compared with ground truth', autonomy.RecordEvidence, autonomy.Recorded),
  },
  drafts: {
    list: get('/v1/drafts', OVERSEERS, 'List what draft tools have written and nothing has undone, oldest first', autonomy.ListDrafts, page(autonomy.Draft)),
    remove: post('/v1/drafts/remove', ['owner'], "Undo your agents' orphan drafts now, as the retention rule does", autonomy.RemoveDrafts, autonomy.RemovedDrafts),
  },
  operations: {
    list: get('/v1/operations', OVERSEERS, 'List writes and undos, newest first', ask.ListOperations, page(view.Operation)),
    show: get('/v1/operations/{id}', OVERSEERS, 'Show a write or an undo', ask.Nothing, view.Operation),
    undo: post('/v1/operations/{id}/undo', ['owner'], 'Undo a write of a task that has ended', autonomy.Undo, view.Operation),
    resolve: post('/v1/operations/{id}/resolve', ['owner', 'approver'], 'Say what came of an unknown outcome, or retry a failed undo', ask.Resolve, view.Operation),
  },
  grants: {
    add: create('/v1/grants', ['owner'], 'Sign a tier for one agent version, use case and category', ask.AddGrant, view.Grant),
    list: get('/v1/grants', OVERSEERS, 'List grants, newest first', ask.ListGrants, page(view.Grant)),
    revoke: post('/v1/grants/{id}/revoke', ['owner'], 'Revoke a grant', ask.Reason, view.Grant),
  },
  agents: {
    list: get('/v1/agents', ANYONE, 'List agent versions', ask.Paging, page(view.AgentVersion)),
    evidence: get('/v1/agents/{id}/evidence', OVERSEERS, "Show a version's record in each category, and what its next tier needs", autonomy.EvidenceOf, autonomy.AgentEvidence),
    certify: post('/v1/agents/{id}/certify', ['owner'], "Run a version's critical cases on its worker, with no real effect", autonomy.Certify, autonomy.Certification),
    certification: get('/v1/agents/{id}/certification', OVERSEERS, "Show the latest run of a version's critical cases", ask.Nothing, autonomy.Certification),
    activate: post('/v1/agents/{id}/activate', ['owner'], 'Make a version the one that its bare identity means', ask.Reason, page(view.AgentVersion)),
    suspend: post('/v1/agents/{id}/suspend', ['owner'], 'Stop every new call of an identity or a version', ask.Reason, page(view.AgentVersion)),
    reinstate: post('/v1/agents/{id}/reinstate', ['owner'], 'Lift a suspension, and let its tasks go on', ask.Reason, page(view.AgentVersion)),
  },
  keys: {
    create: create('/v1/keys', ADMIN, 'Create an API key, shown once', ask.CreateKey, view.Key.extend({ key: z.string() })),
    list: get('/v1/keys', ['auditor'], 'List API keys', ask.Paging, page(view.Key)),
    revoke: post('/v1/keys/{id}/revoke', ADMIN, 'Revoke a key, hold its tasks and void its votes', ask.RevokeKey, view.Key),
  },
  journal: {
    show: get('/v1/journal', AUDITORS, 'List journal entries, oldest first', ask.ListJournal, page(view.JournalEntry)),
    verify: get('/v1/journal/verify', ['auditor'], 'Check every chain of the journal', ask.Nothing, view.JournalReport),
    verifyAgainst: post('/v1/journal/verify', ['auditor'], 'Check the journal, and that it holds all that a checkpoint covers', ask.VerifyAgainst, view.JournalReport),
    checkpoint: get('/v1/journal/checkpoint', ['auditor'], 'Sign a digest of the journal so far, to be kept elsewhere', ask.Nothing, view.Checkpoint),
  },
  alerts: {
    list: get('/v1/alerts', OVERSEERS, 'List alerts, newest first', ask.ListAlerts, page(view.Alert)),
    acknowledge: post('/v1/alerts/{id}/acknowledge', ['owner'], 'Acknowledge an alert', ask.Reason, view.Alert),
  },
  policy: {
    show: get('/v1/policy', OVERSEERS, 'Show the active policy', ask.Nothing, view.ActivePolicy),
    apply: post('/v1/policy', ADMIN, 'Make a file the active policy for every worker', ask.PolicyFile, Applied),
    check: post('/v1/policy/check', AUDITORS, 'Check a policy file against the registered agents', ask.PolicyFile, Findings),
    explain: post('/v1/policy/explain', OVERSEERS, 'Say why a call gets its decision', ask.ExplainCall, Explanation),
    diff: post('/v1/policy/diff', AUDITORS, 'List the past decisions that another policy would change', autonomy.DiffPolicy, autonomy.PolicyDiff),
    test: post('/v1/policy/test', AUDITORS, 'Run a file of cases against a policy', ask.TestPolicy, Cases),
  },
  ...OUTSIDE_ROUTES,
  ...CONSOLE_ROUTES,
  ...PEOPLE_ROUTES,
} satisfies RouteTable;

export type Routes = typeof ROUTES;

export interface NamedRoute extends Route {
  noun: string;
  verb: string;
  takesId: boolean;
}

export function listRoutes(): NamedRoute[] {
  return Object.entries(ROUTES).flatMap(([noun, verbs]) =>
    Object.entries<Route>(verbs).map(([verb, route]) => ({
      ...route,
      noun,
      verb,
      takesId: route.path.includes('{id}'),
    })),
  );
}
