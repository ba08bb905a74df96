import { randomBytes } from 'node:crypto';
import { PalierError } from '../../domain/errors.ts';
import { newId } from '../../domain/ids.ts';
import type { CreateKey, Key } from '../../domain/keys.ts';
import type { Page, Paging } from '../../domain/route.ts';
import { publicKeyOf } from '../../domain/signed-vote.ts';
import type { EntryData } from '../journal/journal.ts';
import type { Ledger } from '../ledger.ts';
import type { RightsChange } from '../rights/transaction.ts';
import { maskedReason, signalTasks } from '../rights/transaction.ts';
import { isOutage } from '../store/store.ts';
import type { KeyRow } from '../store/tables.ts';
import { fetchPage, iso, isoOrAbsent } from '../viewer.ts';

export function newKey(): string {
  return `plr_${randomBytes(32).toString('base64url')}`;
}

/** Only a keyed digest of the key is stored. */
export async function storeKey(
  change: RightsChange,
  { subject, roles, agents }: CreateKey,
  key: string,
  more: EntryData = {},
): Promise<KeyRow> {
  const row: KeyRow = {
    id: newId('key'),
    hash: change.ledger.keyring.digest('key', key),
    publicKey: publicKeyOf(key),
    subject,
    roles: JSON.stringify(roles),
    agents: agents ? JSON.stringify(agents) : null,
    createdAt: change.now,
    revokedAt: null,
    isVoid: 0,
  };
  await change.tx.insertInto('apiKeys').values(row).execute();
  change.note('key.created', { keyId: row.id, subject, roles, agents, ...more });
  return row;
}

export async function createKey(change: RightsChange, request: CreateKey, key: string): Promise<KeyRow> {
  const roles = [...new Set(request.roles)];
  if (request.agents && roles.includes('admin')) {
    throw new PalierError(
      'invalid_request',
      'agents: an admin key is for every agent. Give other roles, or no agents.',
    );
  }
  if (roles.includes('agent')) {
    throw new PalierError(
      'invalid_request',
      `roles: an agent's key has no other role, and acts as one version. Create it with "palier outside key".`,
    );
  }
  return storeKey(change, { ...request, roles }, key);
}

export function findKey({ store, keyring }: Ledger, key: string): Promise<KeyRow | undefined> {
  return store.db.selectFrom('apiKeys').selectAll().where('hash', '=', keyring.digest('key', key)).executeTakeFirst();
}

/** The store never holds a key, so the public half of an older one can be had only when that key is used. */
export async function learnPublicKey({ store }: Ledger, row: KeyRow, key: string): Promise<void> {
  if (row.publicKey !== null) return;
  const learn = store.db
    .updateTable('apiKeys')
    .set({ publicKey: publicKeyOf(key) })
    .where('id', '=', row.id);
  // A store that takes no writes still answers reads.
  await learn.execute().catch((error: unknown) => (isOutage(error) ? undefined : Promise.reject(error)));
}

export async function hasAdminKey({ tx }: RightsChange): Promise<boolean> {
  const keys = await tx.selectFrom('apiKeys').select('roles').where('revokedAt', 'is', null).execute();
  return keys.some(({ roles }) => roles.includes('"admin"'));
}

/** Unless `keep` is set, the tasks started with the key are held, and its votes no longer count. */
export async function revokeKey(
  change: RightsChange,
  id: string,
  why: string | undefined,
  keep: boolean,
): Promise<KeyRow> {
  const key = await change.tx.selectFrom('apiKeys').selectAll().where('id', '=', id).executeTakeFirst();
  if (!key) throw new PalierError('not_found', `There is no key ${id}.`);
  if (key.revokedAt !== null && (keep || key.isVoid)) return key;

  const fields = { revokedAt: key.revokedAt ?? change.now, isVoid: keep ? 0 : 1 } as const;
  await change.tx.updateTable('apiKeys').set(fields).where('id', '=', id).execute();
  if (!keep) await signalTasks(change, (where) => where('keyId', '=', id));
  change.note('key.revoked', { keyId: id, subject: key.subject, keep, reason: maskedReason(why) });
  return { ...key, ...fields };
}

export function keyView(key: KeyRow): Key {
  return {
    id: key.id,
    subject: key.subject,
    roles: JSON.parse(key.roles),
    agents: key.agents === null ? undefined : JSON.parse(key.agents),
    createdAt: iso(key.createdAt),
    revokedAt: isoOrAbsent(key.revokedAt),
  };
}

export async function listKeys({ store }: Ledger, paging: Paging): Promise<Page<Key>> {
  const { items, next } = await fetchPage(store.db.selectFrom('apiKeys').selectAll(), 'apiKeys', 'asc', paging);
  return { items: items.map(keyView), next };
}
