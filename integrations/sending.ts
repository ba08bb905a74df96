import { NothingHappened } from '../domain/abstention.ts';
import { hasName, messageOf } from '../domain/errors.ts';
import { storableText } from '../domain/json.ts';
import { createMasker } from '../domain/masking.ts';

// What the adapters for HTTP and MCP share in telling "nothing happened" from "unknown".

const EXCERPT_LENGTH = 2000;

/** A request that certainly never left. To a read this is a failure worth another try; to a write, a refusal. */
export class NotSent extends Error {
  override readonly name = 'NotSent';
}

function changedNothing(error: unknown): boolean {
  return ['NotSent', 'NothingHappened', 'Abstention'].some((name) => hasName(error, name));
}

/** Wraps each request that may change something. */
export type Writing = <Answer>(send: () => Promise<Answer>) => Promise<Answer>;

/** Runs a write or an undo, which may be several requests. It says that nothing happened only if that holds of all. */
export async function asWrite<Result>(work: (writing: Writing) => Result | PromiseLike<Result>): Promise<Result> {
  let mayHaveLanded = 0;
  const writing: Writing = (send) => {
    mayHaveLanded += 1;
    return send().catch((error: unknown) => {
      if (changedNothing(error)) mayHaveLanded -= 1;
      throw error;
    });
  };
  try {
    return await work(writing);
  } catch (error) {
    if (mayHaveLanded > 0 && changedNothing(error))
      throw new Error(`An earlier request may have taken effect. Then: ${messageOf(error)}`);
    throw hasName(error, 'NotSent') ? new NothingHappened('unreachable', messageOf(error)) : error;
  }
}

/** Gives a function that shortens a target's words for an error, less the credentials that the target was given. */
export function excerpter(credentials: readonly (string | undefined)[]): (text: string) => string {
  const values = credentials.flatMap((value = '') => [value, value.split(' ').at(-1) ?? '']);
  const masker = createMasker(values.filter((value) => value.length >= 8));
  return (text) => storableText(masker.text(text.slice(0, 50 * EXCERPT_LENGTH)).trim(), EXCERPT_LENGTH);
}
