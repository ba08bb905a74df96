import { z } from 'zod';
import { PalierError } from './errors.ts';
import { type Json, storableText } from './json.ts';
import { LIMITS } from './limits.ts';
import { hasPath } from './masking.ts';
import type { Effect } from './words.ts';

/** Where a value came from, from the most trusted to the least. `known` is the policy's own list. */
export const Origin = z.enum(['known', 'request', 'person', 'trusted', 'untrusted', 'nowhere']);
export type Origin = z.infer<typeof Origin>;

export const FieldPath = z.string().min(1).max(LIMITS.idLength);

/** The arguments of a tool that matter, by path. The links in a `message` are destinations. */
export const Sensitive = z.record(FieldPath, z.enum(['identifier', 'destination', 'message']));
export type Sensitive = z.infer<typeof Sensitive>;

/** What stands for a message's links wherever arguments are named. */
export const LINKS = 'links';

export const UntrustedParts = z
  .array(FieldPath.regex(/^(objective$|input($|[.[]))/, 'must be objective, input, or a path such as input.mail.body'))
  .max(100)
  .describe('The parts of the request that an outsider wrote: `objective`, `input`, or paths below that.');

/** A misspelt path would leave an outsider's text trusted. */
export function requireMarked(request: { objective: string; input: Json }, untrusted: readonly string[] = []): void {
  const missing = untrusted.find((path) => !hasPath(request, path));
  if (missing) throw new PalierError('invalid_request', `untrusted: the request has no field ${missing}.`);
}

export const ValueOrigin = z.object({
  argument: z.string().describe('Its path as the tool declares it, or `links`.'),
  kind: z.enum(['identifier', 'destination', 'link']),
  value: z.string(),
  origin: Origin,
  isDoubtful: z.boolean().describe('Whether Palier stops a call for this origin, unless a rule waives that.'),
  says: z.string().describe('The origin in a sentence.'),
  passage: z.string().optional().describe('The text in which it stood.'),
  mark: z.array(z.int()).optional().describe('Where in the passage it starts and ends.'),
  taskId: z.string().optional().describe('The task, and the step, whose result held it.'),
  step: z.int().optional(),
});
export type ValueOrigin = z.infer<typeof ValueOrigin>;

export function hasDestination(sensitive: Sensitive = {}): boolean {
  return Object.values(sensitive).some((kind) => kind !== 'identifier');
}

export function mayNeedApproval({ effect, sensitive }: { effect: Effect; sensitive?: Sensitive | undefined }): boolean {
  return effect !== 'read' || hasDestination(sensitive);
}

/** A text of any length as messages that Palier takes. It is cut at spaces, so that no value is cut in two. */
export function textPieces(text: string): string[] {
  const most = LIMITS.textLength;
  const pieces = storableText(text, Infinity).match(
    new RegExp(`\\S(?:.{0,${most - 1}}(?=\\s|$)|.{0,${most - 2}})`, 'gs'),
  );
  return pieces?.map((piece) => piece.toWellFormed()) ?? [];
}
