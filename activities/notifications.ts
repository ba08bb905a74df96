import { ApplicationFailure } from '@temporalio/common';
import type { ResolvedChannel } from '../config/channel.ts';
import type { ChannelActivities, GiveUpActivities } from '../domain/protocol.ts';
import { type Failure, post } from '../integrations/http/post.ts';
import { noticeFor } from '../ledger/notifications/notice.ts';
import { findUnsent, markObsolete, recordAttempt, recordFailed } from '../ledger/notifications/notifications.ts';
import type { Services } from '../ledger/outbox/outbox.ts';
import { guarded } from './invoke.ts';

async function attempt(
  services: Services,
  channel: ResolvedChannel,
  origin: string,
  id: string,
): Promise<Failure | undefined> {
  const { ledger, log } = services;
  const row = await findUnsent(ledger, id);
  if (!row) return undefined;
  const notice = await noticeFor(ledger, row, { origin, hasDetails: channel.details });
  if (!notice) {
    await markObsolete(ledger, id);
    return undefined;
  }
  const failure = await post(channel, id, notice);
  await recordAttempt(ledger, id, failure?.error);
  if (failure) {
    const { taskId, operationId } =
      notice.type === 'test' ? { taskId: undefined, operationId: undefined } : notice.data;
    const fields = { notificationId: id, channel: channel.name, taskId, operationId, cause: failure.error };
    log.warn(fields, 'A notification was not taken');
  }
  return failure;
}

/** `origin` is where people reach the console. */
export function createChannelActivities(
  services: Services,
  channel: ResolvedChannel,
  origin: string,
): ChannelActivities {
  return {
    async deliver(id) {
      const failure = await guarded(services.log, { notificationId: id }, () => attempt(services, channel, origin, id));
      if (!failure) return;
      const { error: message, isFinal: nonRetryable, retryAfterMs: nextRetryDelay } = failure;
      throw ApplicationFailure.create({ type: 'undelivered', message, nonRetryable, nextRetryDelay });
    },
  };
}

export function createGiveUpActivities({ ledger, log }: Services): GiveUpActivities {
  return {
    giveUp: (id, round) =>
      guarded(log, { notificationId: id }, async () => {
        const row = await recordFailed(ledger, id, round);
        if (!row) return;
        const fields = { notificationId: id, channel: row.channel, taskId: row.taskId ?? undefined, cause: row.error };
        log.error(fields, 'A notification has failed, and will not be tried again');
      }),
  };
}
