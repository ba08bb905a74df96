import type { WorkerOptions } from '@temporalio/worker';
import { createChannelActivities } from '../activities/notifications.ts';
import { ChannelShape } from '../config/channel.ts';
import type { Config } from '../config/config.ts';
import { PublicUrl, setting } from '../config/web.ts';
import { PalierError } from '../domain/errors.ts';
import { registerChannel } from '../ledger/notifications/channels.ts';
import type { Line } from '../ledger/outbox/line.ts';
import { channelQueueOf } from './notifications.ts';

/**
 * Registers a config's channels, and gives a task queue for each. Workers with different configs may share a store, and
 * only those that know a channel's address poll its queue.
 */
export async function openChannels(line: Line, config: Config, publicUrl?: string): Promise<WorkerOptions[]> {
  const channels = (config.notifications ?? []).map((channel) => ChannelShape.parse(channel));
  if (channels.length === 0) return [];
  const origin = setting(PublicUrl.optional(), 'PALIER_PUBLIC_URL', publicUrl);
  if (origin === undefined) {
    const message = 'Notifications link to the console, so set PALIER_PUBLIC_URL to the address of the server.';
    throw new PalierError('invalid_config', message);
  }
  for (const channel of channels) {
    const { name, type, events, agents, categories, remindBeforeMs, timeoutMs, firstRetryMs, retryForMs } = channel;
    const terms = { type, events, agents, categories, remindBeforeMs, timeoutMs, firstRetryMs, retryForMs };
    await registerChannel(line.ledger, name, terms);
  }
  return channels.map((channel) => ({
    taskQueue: channelQueueOf(line.ledger.storeId, channel.name),
    activities: createChannelActivities(line, channel, origin),
    maxConcurrentActivityTaskExecutions: 10,
    maxConcurrentActivityTaskPolls: 2,
    maxTaskQueueActivitiesPerSecond: channel.perSecond,
  }));
}
