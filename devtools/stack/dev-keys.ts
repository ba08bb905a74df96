import { randomBytes } from 'node:crypto';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { z } from 'zod';
import { readTextFile } from '../../config/files.ts';
import { PalierError, validate } from '../../domain/errors.ts';
import { parseJson } from '../../domain/json.ts';
import type { CreateKey } from '../../domain/keys.ts';
import { createKey, findKey, newKey } from '../../ledger/keys/keys.ts';
import type { Ledger } from '../../ledger/ledger.ts';
import { PALIER } from '../../ledger/ledger.ts';
import { changeRights } from '../../ledger/rights/transaction.ts';
import { writePrivateJson } from './dev-folder.ts';

const Secrets = z.object({ secretKey: z.string(), apiKey: z.string(), approverKey: z.string() });
export type Secrets = z.infer<typeof Secrets>;

const HOLDERS: ['apiKey' | 'approverKey', CreateKey][] = [
  ['apiKey', { subject: 'admin', roles: ['admin'] }],
  ['approverKey', { subject: 'approver', roles: ['approver'] }],
];

const secretsIn = (dir: string): string => join(dir, 'secrets.json');
export const storeIn = (dir: string): string => join(dir, 'palier.db');

/** The folder's secrets, made on its first use and saved before anything depends on them. */
export async function loadSecrets(dir: string): Promise<Secrets> {
  const path = secretsIn(dir);
  if (existsSync(path)) return validate(Secrets, parseJson(await readTextFile(path), path), path, 'invalid_file');
  if (existsSync(storeIn(dir))) {
    throw new PalierError(
      'store_mismatch',
      `${path} is missing, and the store cannot be read without it. Restore it, or pass another folder with --data.`,
    );
  }
  const secrets = { secretKey: randomBytes(32).toString('hex'), apiKey: newKey(), approverKey: newKey() };
  writePrivateJson(path, secrets);
  return secrets;
}

/** Registers the admin's and the approver's API keys. A revoked key is replaced, never revived. */
export async function ensureKeys(ledger: Ledger, dir: string, saved: Secrets): Promise<Secrets> {
  const secrets = { ...saved };
  for (const [name, holder] of HOLDERS) {
    const known = await findKey(ledger, secrets[name]);
    if (known?.revokedAt === null) continue;
    if (known) {
      secrets[name] = newKey();
      writePrivateJson(secretsIn(dir), secrets);
    }
    await changeRights(ledger, PALIER, (change) => createKey(change, holder, secrets[name]));
  }
  return secrets;
}
