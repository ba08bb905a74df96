import { randomBytes } from 'node:crypto';
import { CompactSign, compactVerify, decodeProtectedHeader } from 'jose';
import { z } from 'zod';
import { SignVote } from './approvals.ts';
import { PalierError, validate } from './errors.ts';
import { deriveSigningKey, publicHalfOf } from './keyring.ts';

// A vote that can travel through Temporal, where anybody may read and send signals. It is a JWS under an Ed25519 key that
// derives from the voter's API key, so the voter needs nothing else, and neither the vote nor the store reveals that key.

const TYPE = 'palier-vote+jwt';
const ApprovalId = z.string().regex(/^apr_[0-9a-f]{20}$/, "must be an approval's ID, which starts with apr_");

const Header = z.object({ typ: z.literal(TYPE), kid: z.string().regex(/^[\w-]{43}$/) });
/** Anybody can sign with a key of their own, so all that is stored or looked up has a strict form. */
const Claims = z.object({
  approval: ApprovalId,
  digest: z.string(),
  vote: z.enum(['approve', 'reject']),
  jti: z.string().regex(/^[\w-]{1,64}$/),
  exp: z.number(),
});
export type SignedVote = z.infer<typeof Claims> & { publicKey: string };

export function publicKeyOf(apiKey: string): string {
  return publicHalfOf(deriveSigningKey(apiKey, 'vote'));
}

/** Gives the input for the `approval` signal. It asks no server. */
export async function signVote(
  apiKey: string | undefined,
  id: string,
  request: SignVote,
  now = Date.now(),
): Promise<string> {
  if (!apiKey)
    throw new PalierError('unauthenticated', "A vote is signed with the approver's API key, and none was given.");
  const { digest, reject, expiresInMs } = validate(SignVote, request, 'The request is invalid');
  const claims: z.input<typeof Claims> = {
    approval: validate(ApprovalId, id, 'The ID'),
    digest,
    vote: reject ? 'reject' : 'approve',
    jti: randomBytes(12).toString('base64url'),
    exp: Math.ceil((now + expiresInMs) / 1000),
  };
  return new CompactSign(Buffer.from(JSON.stringify(claims)))
    .setProtectedHeader({ alg: 'EdDSA', typ: TYPE, kid: publicKeyOf(apiKey) })
    .sign(deriveSigningKey(apiKey, 'vote'));
}

/** Gives nothing unless the text is a vote, signed with the key that it names. Whose key that is, only the store knows. */
export async function readVote(text: string): Promise<SignedVote | undefined> {
  try {
    const publicKey = Header.parse(decodeProtectedHeader(text)).kid;
    const key = { kty: 'OKP', crv: 'Ed25519', x: publicKey };
    const { payload } = await compactVerify(text, key, { algorithms: ['EdDSA'] });
    return { ...Claims.parse(JSON.parse(Buffer.from(payload).toString())), publicKey };
  } catch {
    return undefined;
  }
}
