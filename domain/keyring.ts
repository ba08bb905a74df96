import {
  createCipheriv,
  createDecipheriv,
  createHash,
  createHmac,
  createPrivateKey,
  createPublicKey,
  hkdfSync,
  type KeyObject,
  randomBytes,
} from 'node:crypto';
import { PalierError } from './errors.ts';
import { canonical } from './json.ts';

export const MIN_SECRET_LENGTH = 32;
const SALT_BYTES = 24;
const TAG_BYTES = 16;
/** The PKCS #8 header that precedes an Ed25519 seed. */
const ED25519_PREFIX = Buffer.from('302e020100300506032b657004220420', 'hex');

/** A digest of one purpose never equals a digest of another. */
export type Purpose =
  | 'store'
  | 'payload'
  | 'call'
  | 'request'
  | 'approval'
  | 'resource'
  | 'policy'
  | 'journal'
  | 'checkpoint'
  | 'key'
  | 'session'
  | 'evidence';

/** The keys that derive from `PALIER_SECRET_KEY`. */
export interface Keyring {
  /** A keyed digest of a value's canonical JSON, so that the value cannot be guessed from it. */
  digest(purpose: Purpose, value: unknown): string;
  /** Encrypts text. It opens only under the same label, so rows cannot be swapped. */
  seal(text: string, label: string): Buffer;
  open(sealed: Uint8Array, label: string): string;
  tokenKey: KeyObject;
}

function deriveKey(secret: string, use: string): Buffer {
  return Buffer.from(hkdfSync('sha256', secret, 'palier', use, 32));
}

export function deriveSigningKey(secret: string, use: string): KeyObject {
  return createPrivateKey({
    key: Buffer.concat([ED25519_PREFIX, deriveKey(secret, use)]),
    format: 'der',
    type: 'pkcs8',
  });
}

/** The public half of an Ed25519 key, in base64url. */
export function publicHalfOf(key: KeyObject): string {
  return String(createPublicKey(key).export({ format: 'jwk' }).x);
}

export function createKeyring(secret: string): Keyring {
  const digestKey = deriveKey(secret, 'digest');
  const sealKey = deriveKey(secret, 'seal');
  // Each value gets a key of its own, which lifts AES-GCM's limit on the number of values under one key.
  const keyFor = (salt: Uint8Array): Buffer => createHmac('sha256', sealKey).update(salt).digest();

  return {
    digest: (purpose, value) =>
      createHmac('sha256', digestKey)
        .update(`${purpose}\0${canonical(value)}`)
        .digest('hex'),

    seal(text, label) {
      const salt = randomBytes(SALT_BYTES);
      const cipher = createCipheriv('aes-256-gcm', keyFor(salt), salt.subarray(0, 12)).setAAD(Buffer.from(label));
      return Buffer.concat([salt, cipher.update(text, 'utf8'), cipher.final(), cipher.getAuthTag()]);
    },

    open(sealed, label) {
      try {
        const salt = sealed.subarray(0, SALT_BYTES);
        const cipher = createDecipheriv('aes-256-gcm', keyFor(salt), salt.subarray(0, 12), {
          authTagLength: TAG_BYTES,
        });
        cipher.setAAD(Buffer.from(label)).setAuthTag(sealed.subarray(-TAG_BYTES));
        return Buffer.concat([cipher.update(sealed.subarray(SALT_BYTES, -TAG_BYTES)), cipher.final()]).toString();
      } catch (cause) {
        throw new PalierError('store_mismatch', `The stored value ${label} was altered. Restore it from a backup.`, {
          cause,
        });
      }
    },

    tokenKey: deriveSigningKey(secret, 'token'),
  };
}

/** An unkeyed digest, for values that are public or cannot be guessed. */
export function plainDigest(value: unknown): string {
  return createHash('sha256').update(canonical(value)).digest('hex');
}
