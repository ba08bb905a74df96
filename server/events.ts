import type { Context } from 'hono';
import { streamSSE } from 'hono/streaming';
import { validate } from '../domain/errors.ts';
import { ListEvents, pagesOf, type TaskEvents } from '../domain/events.ts';
import type { NamedRoute } from '../domain/routes.ts';
import type { Caller } from '../service/caller.ts';
import type { ApiService } from '../service/service.ts';

/** A task's events are a stream, unless the caller asks for JSON and not for that. */
export function wantsStream({ verb }: NamedRoute, { req }: Context): boolean {
  const accepted = req.header('accept') ?? '';
  return verb === 'events' && (accepted.includes('text/event-stream') || !accepted.includes('application/json'));
}

/** Whatever goes wrong after the first page only ends the stream. The client then asks again, and gets the error. */
export async function streamEvents(
  service: ApiService,
  route: NamedRoute,
  context: Context,
  identify: () => Promise<Caller>,
): Promise<Response> {
  const { req } = context;
  const lastId = req.header('last-event-id');
  const { after } = validate(
    ListEvents,
    { ...req.query(), ...(lastId && { after: lastId }) },
    'The request is invalid',
  );
  let caller = await identify();
  const id = req.param('id') ?? '';
  const pages = pagesOf(
    (request) => service.answer({ caller, route, id, request, signal: req.raw.signal }) as Promise<TaskEvents>,
    after,
  );
  let page: TaskEvents | undefined = (await pages.next()).value;
  // It is the status by which a browser's EventSource knows not to come back.
  if (page?.isOver && page.items.length === 0) return context.body(null, 204);

  context.header('x-accel-buffering', 'no');
  return streamSSE(context, async (stream) => {
    while (page) {
      if (page.items.length === 0) await stream.write(':\n\n');
      for (const event of page.items) await stream.writeSSE({ id: String(event.id), data: JSON.stringify(event) });
      if (stream.aborted || req.raw.signal.aborted || service.isInterrupted()) return;
      try {
        page = (await pages.next()).value;
        // A key that was revoked meanwhile, or a session that has ended, gets nothing more.
        caller = await identify();
      } catch {
        return;
      }
    }
  });
}
