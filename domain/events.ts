import { z } from 'zod';
import { count, Time, Value } from './route.ts';

export const TaskEvent = z.object({
  id: z.int().describe('Grows with each event of the task, with gaps. It is the same on every server.'),
  type: z.string(),
  at: Time,
  taskId: z.string(),
  data: z.record(z.string(), Value),
});
export type TaskEvent = z.infer<typeof TaskEvent>;

export const TaskEvents = z.object({
  items: z.array(TaskEvent),
  isOver: z.boolean().describe('The task has ended, and no event of it follows these.'),
});
export type TaskEvents = z.infer<typeof TaskEvents>;

export const ListEvents = z.strictObject({
  after: count(0, 2 ** 31 - 1)
    .default(0)
    .describe('The ID of the last event that you have.'),
  timeoutMs: count(0, 60_000).default(0).describe('For an answer in JSON: how long to wait for the next event.'),
});
export type ListEvents = z.output<typeof ListEvents>;

/** A stream that has no event for this long gets a comment, so that both ends and any proxy can tell it from a dead one. */
export const QUIET_MS = 15_000;

/** Gives page after page until the task is over. The first comes at once, and a later one may be empty. */
export async function* pagesOf(
  ask: (request: ListEvents) => Promise<TaskEvents>,
  after: number,
): AsyncGenerator<TaskEvents> {
  for (let request = { after, timeoutMs: 0 }; ; ) {
    const page = await ask(request);
    yield page;
    if (page.isOver) return;
    request = { after: page.items.at(-1)?.id ?? request.after, timeoutMs: QUIET_MS };
  }
}
