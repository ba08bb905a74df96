import { z } from 'zod';
import { NotificationEvent } from '../domain/notifications.ts';
import { DurationMs, Name } from '../domain/words.ts';
import { HttpUrl } from './web.ts';

const SigningSecret = z
  .string('is required: make one with: echo "whsec_$(openssl rand -base64 32)"')
  .regex(/^whsec_(?:[A-Za-z0-9+/]{4}){8,21}(?:[A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?$/, {
    error: 'must be whsec_ and then 24 to 64 bytes in base64',
  });

const common = {
  /** Its ID in the store and in the API. */
  name: Name,
  /** It stays in the worker, since it may be a secret. */
  url: HttpUrl,
  /** Default: all but `task.ended`. */
  events: z
    .array(NotificationEvent)
    .min(1)
    .default(NotificationEvent.exclude(['task.ended']).options),
  /** Identities. Default: every agent. */
  agents: z.array(Name).min(1).optional(),
  /** Only what belongs to one of these. Default: everything, with a category or without. */
  categories: z.array(Name).min(1).optional(),
  /** `false` sends names and IDs only: no objective, input, amount or question. */
  details: z.boolean().default(true),
  /** How long before an approval expires. It is never before half of its time has passed. Default: an hour. */
  remindBeforeMs: DurationMs.default(3_600_000),
  /** How long the receiver may take to answer. Default: 15 seconds. */
  timeoutMs: DurationMs.max(300_000).default(15_000),
  /** The first pause, which doubles up to 15 minutes. Default: 5 seconds. */
  firstRetryMs: DurationMs.default(5000),
  /** How long it is tried before it counts as failed. Default: a day. */
  retryForMs: DurationMs.min(1000).default(86_400_000),
};

export const ChannelShape = z.discriminatedUnion('type', [
  z.strictObject({
    type: z.literal('webhook'),
    ...common,
    /** While a secret is being replaced, give both: each signs. */
    secret: z.preprocess((given: string | string[]) => [given].flat(), z.array(SigningSecret).min(1).max(5)),
    /** The most requests a second, over all workers. */
    perSecond: z.number().positive().default(50),
  }),
  z.strictObject({ type: z.literal('slack'), ...common, perSecond: z.number().positive().default(1) }),
]);

/** Where notifications go: a signed Standard Webhook, or a Slack incoming webhook. */
export type Channel = z.input<typeof ChannelShape>;
export type ResolvedChannel = z.output<typeof ChannelShape>;
