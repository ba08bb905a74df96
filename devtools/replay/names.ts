import { createHash } from 'node:crypto';
import { Name } from '../../domain/words.ts';

const MAX_STEM_LENGTH = 60;

/**
 * The name under which a recorded tool is offered: its own if that is valid. Any other gets a stand-in that depends on
 * nothing else in the log, so that a policy can name it.
 */
export function toolNameFor(recorded: string): string {
  if (Name.safeParse(recorded).success) return recorded;
  const stem = recorded
    .slice(0, MAX_STEM_LENGTH)
    .replace(/[^\w.-]+/g, '_')
    .replace(/^[_.-]+/, '');
  const digest = createHash('sha256').update(recorded, 'utf16le').digest('hex');
  return `${stem || 'tool'}-${digest.slice(0, 8)}`;
}
