import { codeOf } from '../../domain/errors.ts';
import { isObject } from '../../domain/json.ts';

export type StatusMeaning = 'nothing_happened' | 'unknown';

/**
 * The statuses by which a server turns a request down. Not among them: 408, which proxies send for a slow backend; 409,
 * which often means that this very request is in progress or done; 424; every code that has no standard meaning; and
 * 407, which `fetch` reports as a failure of the network.
 */
const REFUSALS = new Set([
  400, 401, 402, 403, 404, 405, 406, 410, 411, 412, 413, 414, 415, 416, 417, 421, 422, 423, 425, 426, 428, 429, 431,
  451,
]);

export function meaningForWrite(status: number): StatusMeaning {
  return REFUSALS.has(status) ? 'nothing_happened' : 'unknown';
}

/** A read whose outcome is `unknown` is tried again, so that is kept for the statuses that may pass. */
export function meaningForRead(status: number): StatusMeaning {
  return status >= 500 || [408, 425, 429].includes(status) ? 'unknown' : 'nothing_happened';
}

/** The check of a certificate comes before the first byte of a request. */
const BEFORE_SENDING =
  /^(UND_ERR_CONNECT_TIMEOUT|CERT_\w+|UNABLE_TO_\w+|\w*SELF_SIGNED_CERT\w*|ERR_TLS_CERT_ALTNAME_INVALID)$/;

/** Whether the cause of a failed `fetch` shows that no connection was ever made. */
export function neverConnected(cause: unknown): boolean {
  if (!isObject(cause)) return false;
  if (Array.isArray(cause.errors)) return cause.errors.length > 0 && cause.errors.every(neverConnected);
  return cause.syscall === 'connect' || cause.syscall === 'getaddrinfo' || BEFORE_SENDING.test(codeOf(cause) ?? '');
}
