import type { z } from 'zod';
import type { Call, StartCall } from '../../domain/calls.ts';
import type { StartTask, Task } from '../../domain/tasks.ts';

// What the kit's workflow functions and its activities say to each other. All of it enters the caller's history.

export type TaskRequest = z.input<typeof StartTask>;
export type CallRequest = z.input<typeof StartCall>;

/** A write of a task, or of a descendant, that happened and was not undone, or that a restore has left in doubt. */
export interface StandingWrite {
  taskId: string;
  tool: string;
  operationId: string;
}

/** `output` and `error` are masked, as in every answer of the API. */
export type TaskOutcome<Output = unknown> = { id: string } & (
  | { status: 'completed' | 'shadowed'; output: Output; error?: undefined }
  | { status: 'failed' | 'cancelled'; error: NonNullable<Task['error']>; standing: StandingWrite[]; output?: undefined }
);

export type CallOutcome<Output = unknown> = Pick<Call, 'id' | 'operationId' | 'editedInput'> &
  (
    | { status: 'completed'; output: Output; verified: boolean; error?: undefined }
    | { status: 'undone'; error?: undefined }
    | { status: Exclude<Call['status'], 'pending' | 'completed' | 'undone'>; error: NonNullable<Call['error']> }
  );

/** Where in which workflow a request was made, from which its ID derives unless it has its own. */
export interface Place {
  /** The workflow that the line of runs and children began with. */
  workflowId: string;
  path: string;
}

export interface Order {
  kind: 'task' | 'call';
  request: TaskRequest | CallRequest;
  place?: Place | undefined;
}

/** Each fails with `PENDING` until it has its answer, so that Temporal does the waiting and writes nothing meanwhile. */
export interface KitActivities {
  palierRun(order: Order): Promise<TaskOutcome | CallOutcome>;
  /** Gives null if nothing had been started. */
  palierCancel(order: Order): Promise<TaskOutcome | CallOutcome | null>;
  palierUndo(id: string, reason?: string): Promise<CallOutcome>;
}

export const PENDING = 'palier_pending';
/** How long one request may take. An attempt makes a few. */
export const REQUEST_MS = 10_000;
