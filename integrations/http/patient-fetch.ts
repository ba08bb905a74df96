import { hasSubscribers, subscribe, unsubscribe } from 'node:diagnostics_channel';
import { runInThisContext } from 'node:vm';

interface Dispatcher {
  dispatch(options: object, handler: object): boolean;
  readonly isMockActive?: boolean | undefined;
}

/** Where Node's `fetch` looks for its dispatcher, and where `setGlobalDispatcher` puts one. Undici 8 moved it. */
const SLOT = Symbol.for(`undici.globalDispatcher.${Number.parseInt(process.versions.undici ?? '', 10) >= 8 ? 2 : 1}`);
/** The globals that `fetch` sees. In a sandbox such as Jest's, `globalThis` is another object. */
const globals: Record<typeof SLOT, Dispatcher> = runInThisContext('globalThis');

/** Hands each request on to the process's own dispatcher, so that its proxy, certificates and mocks still apply. */
const patient: Dispatcher = {
  dispatch: (options, handler) => globals[SLOT].dispatch({ ...options, headersTimeout: 0, bodyTimeout: 0 }, handler),
  get isMockActive() {
    return globals[SLOT].isMockActive;
  },
};

/** `fetch`, less its limits of 300 s on the wait for an answer and on a pause within it. Only its signal ends a request. */
export const patientFetch: typeof fetch = (input, init) =>
  fetch(input, { ...init, dispatcher: patient } as unknown as RequestInit);

const NEW_REQUEST = 'undici:request:create';

/**
 * The same, with headers that an instrumentation of `fetch` may add too, and a second copy would spoil. So where one is
 * listening, these are added after it has had its turn, unless it has.
 */
export function patientFetchWith(fields: Record<string, string>, url: URL, init: RequestInit): Promise<Response> {
  const headers = new Headers(init.headers);
  const missing = Object.entries(fields).filter(([name]) => !headers.has(name));
  if (missing.length === 0) return patientFetch(url, init);
  if (!hasSubscribers(NEW_REQUEST)) return patientFetch(url, { ...init, headers: [...headers, ...missing] });

  const add = (message: unknown): void => {
    const { request } = message as { request: { headers: string[]; addHeader(name: string, value: string): void } };
    for (const [name, value] of missing) if (!request.headers.includes(name)) request.addHeader(name, value);
  };
  const dispatch: Dispatcher['dispatch'] = (options, handler) => {
    subscribe(NEW_REQUEST, add);
    try {
      return patient.dispatch(options, handler);
    } finally {
      unsubscribe(NEW_REQUEST, add);
    }
  };
  return fetch(url, { ...init, dispatcher: { ...patient, dispatch } } as unknown as RequestInit);
}
