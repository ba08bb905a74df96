import { messageOf } from '../../domain/errors.ts';
import { isObject } from '../../domain/json.ts';
import type { ModelReply } from '../../domain/model-answer.ts';
import { retryAfterMs } from '../retry-after.ts';

/** Providers have no common code for this. These are the words that their servers use. */
const TOO_LONG =
  /context[ _-]?(?:length|window|size|limit)|(?:prompt|input) is too long|maximum prompt length|input token count|too many (?:input )?tokens/i;
/** A 429 that no wait will cure. */
const NO_CREDIT = /insufficient_quota/;
/** The SDK throws these before it sends anything. */
const MISCONFIGURED = /^AI_(?:Load|Unsupported|InvalidArgument|InvalidPrompt|NoSuchModel)/;
const PASSING_STATUSES = [408, 409, 425, 429];

/** Sorts what a provider threw by what would help. `smallerRoom` is the size that a prompt could be cut to. */
export function failureOf(error: unknown, smallerRoom: number | undefined): ModelReply {
  const fields = isObject(error) ? error : {};
  const status = typeof fields.statusCode === 'number' ? fields.statusCode : undefined;
  const message = status === undefined ? messageOf(error) : `HTTP ${status}: ${messageOf(error)}`;
  const said = `${message} ${fields.responseBody ?? ''}`;

  if (status === 413 || ((status === 400 || status === 422) && TOO_LONG.test(said)))
    return { kind: 'overflow', message, room: smallerRoom };
  const isPermanent =
    status === undefined
      ? MISCONFIGURED.test(String(fields.name))
      : status >= 400 && status < 500 && (!PASSING_STATUSES.includes(status) || NO_CREDIT.test(said));
  if (isPermanent) return { kind: 'rejection', message, status };
  return {
    kind: 'outage',
    code: status === 429 ? 'rate_limited' : 'model_unavailable',
    message,
    retryAfterMs: isObject(fields.responseHeaders) ? retryAfterMs(fields.responseHeaders, Date.now()) : undefined,
  };
}
