import { z } from 'zod';
import { ANYONE, get, Paging, page, Time } from './route.ts';
import { TaskId } from './words.ts';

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

export const ListMail = Paging.extend({ status: Mail.shape.status.optional(), taskId: TaskId.optional() });

// biome-ignore format: one route a line reads as the table that it is
export const messageRoutes = {
  list: get('/v1/messages', ANYONE, 'List mail between tasks, dead letters included, oldest first', ListMail, page(Mail)),
};
