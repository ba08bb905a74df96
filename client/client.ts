import { validate } from '../domain/errors.ts';
import { type Api, buildApi } from '../domain/routes.ts';
import { Subject } from '../domain/words.ts';
import type { Caller } from '../service/caller.ts';
import type { ServiceOptions } from '../service/service.ts';
import { remoteApi } from './remote.ts';

export interface ClientOptions extends ServiceOptions {
  /** A Palier server. Without one the client opens the store itself. Default: `PALIER_URL`, if there is no store's URL. */
  url?: string;
  /** Fixes the caller's subject and roles. Default, over HTTP: `PALIER_API_KEY`. */
  apiKey?: string;
  /** Who a client on the store acts as when it has no key. Holding the secret key, it has every role. Default: `program`. */
  subject?: string;
}

export type Client = Api & { close(): Promise<void> };

/** A client of a Palier server, or one that works on the store and Temporal directly. Both have the same methods. */
export async function createClient(options: ClientOptions = {}): Promise<Client> {
  const { env } = process;
  const url = options.url ?? (options.databaseUrl || env.PALIER_DATABASE_URL ? undefined : env.PALIER_URL);
  if (url) return { ...remoteApi(url, options.apiKey ?? env.PALIER_API_KEY), close: async () => {} };

  const subject = validate(Subject, options.subject ?? 'program', 'subject', 'invalid_config');
  const trusted: Caller = { subject, keyId: null, roles: ['admin'], identities: undefined };
  // Loaded only here, so that a client over HTTP starts without Temporal's or a database's code.
  const service = await (await import('../service/service.ts')).openService(options);
  const api = buildApi(async (route, id, request) => {
    const caller = options.apiKey === undefined ? trusted : await service.authenticate(options.apiKey);
    return service.answer({ caller, route, id, request });
  });
  return { ...api, close: () => service.close() };
}
