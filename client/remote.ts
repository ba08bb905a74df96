import { ERROR_STATUS, type ErrorCode, messageOf, PalierError } from '../domain/errors.ts';
import { assertJson, isObject, storableText } from '../domain/json.ts';
import { MASK, maskShapes } from '../domain/masking.ts';
import type { NamedRoute } from '../domain/routes.ts';
import { type Api, buildApi } from '../domain/routes.ts';

function urlFor(base: string, route: NamedRoute, id: string, request: unknown): string {
  if (route.takesId && (typeof id !== 'string' || /^\.{0,2}$/.test(id))) {
    throw new PalierError('invalid_request', `${route.noun}.${route.verb} needs an ID.`);
  }
  assertJson(id, 'The ID');
  const url = base.replace(/\/+$/, '') + route.path.replace('{id}', () => encodeURIComponent(id));
  const fields = route.method === 'GET' && isObject(request) ? Object.entries(request) : [];
  const query = new URLSearchParams(
    fields.flatMap(([name, value]): [string, string][] => (value === undefined ? [] : [[name, String(value)]])),
  );
  return query.size > 0 ? `${url}?${query}` : url;
}

function jsonIn(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

function problemIn(body: unknown): PalierError | undefined {
  const isProblem = isObject(body) && typeof body.code === 'string' && Object.hasOwn(ERROR_STATUS, body.code);
  return isProblem ? new PalierError(body.code as ErrorCode, String(body.detail)) : undefined;
}

export interface Remote {
  url: string;
  apiKey: string | undefined;
  /** Gives the span that a request comes from, if there is one. */
  traceparent?: () => string | undefined;
  /** How long an answer may take. */
  timeoutMs?: number;
}

export interface Sending {
  headers: Record<string, string>;
  signal?: AbortSignal | undefined;
}

/** Sends a route's request, and gives a response that has not been read. */
export async function send(
  remote: Remote,
  route: NamedRoute,
  id: string,
  request: unknown,
  how: Sending,
): Promise<Response> {
  assertJson(request, 'The request');
  const url = urlFor(remote.url, route, id, request);
  const traceparent = remote.traceparent?.();
  const headers = {
    'content-type': 'application/json',
    ...(remote.apiKey && { authorization: `Bearer ${remote.apiKey}` }),
    ...(traceparent && { traceparent }),
    ...how.headers,
  };
  const body = route.method === 'POST' ? JSON.stringify(request) : null;
  return fetch(url, { method: route.method, headers, body, signal: how.signal, redirect: 'error' }).catch(
    (error: Error) => {
      const why = maskShapes(messageOf(error.cause ?? error));
      throw new PalierError(
        'unavailable',
        `Palier cannot be reached at ${maskShapes(remote.url)} (${why}). Is "palier dev" or "palier serve" running?`,
      );
    },
  );
}

/** Gives a response's JSON, or throws the problem that it reports. */
export async function answerIn({ url, apiKey }: Remote, response: Response): Promise<unknown> {
  const text = await response
    .text()
    .catch((error: Error) => `The answer was cut off: ${messageOf(error.cause ?? error)}`);
  const answer = jsonIn(text);
  if (response.ok && isObject(answer)) return answer;
  // Such as a proxy's page, which may repeat the request's headers.
  const words = storableText(maskShapes(apiKey ? text.replaceAll(apiKey, MASK) : text).replace(/\s+/g, ' '), 500);
  const message = `${maskShapes(url)} gave no answer of Palier's (HTTP ${response.status}). ${words}`;
  throw problemIn(answer) ?? new PalierError('unavailable', message.trim());
}

export function checkRemote({ url, apiKey }: Remote): void {
  if (!/^https?:\/\//.test(url) || !URL.canParse(url)) {
    throw new PalierError(
      'invalid_config',
      `PALIER_URL must be an http:// or https:// address, not ${JSON.stringify(maskShapes(url))}.`,
    );
  }
  if (apiKey && !/^[\x21-\x7e]+$/.test(apiKey))
    throw new PalierError('invalid_config', 'The API key holds a space or another character that no key has.');
}

/** The API over HTTP. It needs the server's address and a key, and nothing else. */
export function remoteApi(remote: Remote): Api {
  checkRemote(remote);
  const { timeoutMs } = remote;
  return buildApi(async (route, id, request) => {
    const signal = timeoutMs === undefined ? undefined : AbortSignal.timeout(timeoutMs);
    return answerIn(
      remote,
      await send(remote, route, id, request, { headers: { accept: 'application/json' }, signal }),
    );
  });
}
