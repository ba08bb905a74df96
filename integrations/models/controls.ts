import { z } from 'zod';
import { type Decision, FailureCode } from '../../domain/decision.ts';
import { AbstentionReason, Text } from '../../domain/words.ts';

/** A tool by which a model ends or pauses its task. */
export interface Control {
  description: string;
  input: z.ZodType<Decision>;
}

export const FINISH = 'task_finish';

// Models send null for a field that they mean to leave out.
export const CONTROLS = new Map<string, Control>(
  Object.entries({
    [FINISH]: {
      description:
        'End the task, once its objective is met and you have seen the result of every call. Call it by itself.',
      input: z
        .object({
          output: z.unknown(),
          accept: z
            .array(z.string())
            .nullish()
            .describe('The IDs of failed child tasks that the result can do without. Any other fails this task.'),
        })
        .transform(({ output, accept }) => ({ done: output, accept: accept ?? undefined })),
    },
    task_ask: {
      description: 'Ask a person a question, and wait for the reply. This is the only way to reach a person.',
      input: z.object({ question: Text }).transform(({ question }) => ({ ask: question })),
    },
    task_abstain: {
      description: 'Stop rather than guess. The task is suspended until a person has looked at it.',
      input: z
        .object({ reason: AbstentionReason, detail: Text.describe('What is missing, unclear or wrong.') })
        .transform(({ reason, detail }) => ({ abstain: reason, detail })),
    },
    task_hand_over: {
      description: 'Give the task to a person, if it is beyond your tools or your instructions. Nothing is undone.',
      input: z
        .object({ summary: Text.describe('What has been done, and what is left.') })
        .transform(({ summary }) => ({ handOver: summary })),
    },
    task_fail: {
      description: 'End the task as failed, if its objective cannot be met. What you changed may be undone.',
      input: z
        .object({
          code: FailureCode.describe('A short code, such as order_not_found.'),
          detail: z.string().nullish(),
          retryable: z.boolean().nullish().describe('Whether the same request may well succeed later.'),
        })
        .transform(({ code, detail, retryable }) => ({
          fail: code,
          detail: detail ?? undefined,
          retryable: retryable ?? false,
        })),
    },
  }),
);
