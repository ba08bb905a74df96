import { NothingHappened, TryLater } from '../../domain/abstention.ts';
import { messageOf } from '../../domain/errors.ts';
import { excerpter, NotSent, retryAfterIn } from '../adapters.ts';
import { traceFields } from '../otel/spans.ts';
import type { Values } from './address.ts';
import { addressOf } from './address.ts';
import { type Answer, answerIn, wordsIn } from './answer.ts';
import { encodeBody, kindOf } from './body.ts';
import { isBadCertificate, neverConnected } from './never-sent.ts';
import { patientFetchWith } from './patient-fetch.ts';

export type StatusMeaning = 'nothing_happened' | 'try_later' | 'unknown';

/**
 * The statuses by which a server turns a request down. Not among them: 408, which proxies send for a slow backend; 409,
 * which often means that this very request is in progress or done; 424; every code that has no standard meaning; and
 * 407, which `fetch` reports as a failure of the network.
 */
const REFUSALS = new Set([
  400, 401, 402, 403, 404, 405, 406, 410, 411, 412, 413, 414, 415, 416, 417, 421, 422, 423, 425, 426, 428, 431, 451,
]);

export function meaningForWrite(status: number): StatusMeaning {
  if (status === 429) return 'try_later';
  return REFUSALS.has(status) ? 'nothing_happened' : 'unknown';
}

/** A read whose outcome is `unknown` is tried again, so that is kept for the statuses that may pass. */
export function meaningForRead(status: number): StatusMeaning {
  if (status === 429) return 'try_later';
  return status >= 500 || [408, 425].includes(status) ? 'unknown' : 'nothing_happened';
}

const MAX_REDIRECTS = 5;
const REDIRECTS = [301, 302, 303, 307, 308];

export type Method = 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';
export type HeaderValues = Record<string, string | undefined>;

export interface HttpRequest {
  method: Method;
  /** Below the base URL, with `{name}` for each of `params`. */
  path: string;
  params?: Values | undefined;
  query?: Values | URLSearchParams | undefined;
  /** Sent as JSON, unless it is a form, bytes, or text under a content type of its own. */
  body?: unknown;
  headers?: HeaderValues | undefined;
  /** What a status means at this endpoint, where that differs from the usual. */
  statuses?: Record<number, StatusMeaning> | undefined;
}

export interface HttpTarget {
  baseUrl: string;
  headers?: HeaderValues | (() => HeaderValues | PromiseLike<HeaderValues>) | undefined;
  maxResponseBytes: number;
}

export interface Occasion {
  signal: AbortSignal;
  /** Present if the request may change something. */
  write?: { key: string; token: string | undefined } | undefined;
}

interface Prepared {
  url: URL;
  init: RequestInit;
  excerpt(text: string): string;
}

/** Spreading a `Headers` or a `Map` gives nothing. */
function fieldsOf(headers: HeaderValues | undefined): HeaderValues {
  return ['Headers', 'Map'].includes(kindOf(headers)) ? Object.fromEntries(headers as never) : { ...headers };
}

async function prepare(target: HttpTarget, request: HttpRequest, { signal, write }: Occasion): Promise<Prepared> {
  const url = addressOf(target.baseUrl, request.path, request.params ?? {}, request.query ?? {});
  let excerpt = excerpter([]);
  const notSent = (error: unknown): string =>
    `${request.method} ${request.path} was not sent: ${excerpt(messageOf(error))}`;
  const headers = new Headers({ accept: 'application/json' });
  try {
    const own = typeof target.headers === 'function' ? await target.headers() : target.headers;
    const given = { ...fieldsOf(own), ...fieldsOf(request.headers) };
    // A header is sent without the line end that a key read from a file has, and is echoed so too.
    excerpt = excerpter([...Object.values(given), write?.token].map((value) => value && String(value).trim()));
    for (const [name, value] of Object.entries({
      ...given,
      'idempotency-key': write?.key,
      'palier-token': write?.token,
    }))
      if (value !== undefined) headers.set(name, value);
    signal.throwIfAborted();
  } catch (error) {
    throw new NotSent(notSent(error));
  }
  try {
    const body = request.body === undefined ? null : encodeBody(request.body, headers);
    if (body !== null && request.method === 'GET') throw new Error('a GET has no body');
    return { url, init: { method: request.method, headers, body, signal, redirect: 'manual' }, excerpt };
  } catch (error) {
    throw new NothingHappened('invalid_input', notSent(error));
  }
}

/** A write follows no redirect: servers send one, even a 307, after they have done the work. */
async function respond(what: string, { url, init, excerpt }: Prepared, isWrite: boolean): Promise<Response> {
  for (let hops = 0; ; hops += 1) {
    const response = await patientFetchWith(traceFields(), url, init).catch((error: Error) => {
      const message = `${what} failed: ${excerpt(messageOf(error.cause ?? error))}`;
      if (neverConnected(error.cause)) throw new TryLater('unreachable', message);
      throw isBadCertificate(error.cause) ? new NotSent(message) : new Error(message);
    });
    const location = response.headers.get('location');
    if (isWrite || location === null || !REDIRECTS.includes(response.status)) return response;

    await response.body?.cancel();
    const next = URL.canParse(location, url.href) ? new URL(location, url) : undefined;
    if (next?.origin !== url.origin || next.username || next.password) {
      const where = next ? ` (${excerpt(next.origin + next.pathname)})` : '';
      throw new NothingHappened(
        'redirected',
        `${what} was redirected to another origin${where}, which is not followed.`,
      );
    }
    if (hops === MAX_REDIRECTS)
      throw new NothingHappened('redirected', `${what} was redirected more than ${MAX_REDIRECTS} times.`);
    url = next;
    if (response.status < 307) init = { ...init, method: 'GET', body: null };
  }
}

/**
 * Sends one request, once, except that `fetch` itself repeats one that was turned down with a 421. It throws `NotSent`,
 * `NothingHappened` or `TryLater` only where that is certain.
 */
export async function exchange(target: HttpTarget, request: HttpRequest, occasion: Occasion): Promise<Answer> {
  const what = `${request.method} ${request.path}`;
  const isWrite = occasion.write !== undefined;
  const prepared = await prepare(target, request, occasion);
  const response = await respond(what, prepared, isWrite);
  const reading = { what, isWrite, maxBytes: target.maxResponseBytes, excerpt: prepared.excerpt };
  if (response.ok) return answerIn(response, reading);

  const { status } = response;
  const words = await wordsIn(response, reading);
  const message = `${what} answered ${status}${words ? `: ${words}` : '.'}`;
  const meaning = request.statuses?.[status] ?? (isWrite ? meaningForWrite : meaningForRead)(status);
  if (meaning === 'try_later')
    throw new TryLater(`http_${status}`, message, { retryAfterMs: retryAfterIn(response.headers) });
  throw meaning === 'nothing_happened' ? new NothingHappened(`http_${status}`, message) : new Error(message);
}
