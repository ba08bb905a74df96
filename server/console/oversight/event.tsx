import type { JournalEntry } from '../../../domain/journal.ts';
import { Excerpt, Text } from '../parts/text.tsx';
import { Moment } from '../parts/time.tsx';
import { gistOf } from '../parts/value.tsx';
import { phrase } from '../wording.ts';

/** IDs and digests, which tell a reader nothing. */
const FOR_PROGRAMS =
  /^(step|agent|state|policy|fingerprint|digest|sources|facts|preview|replaces|(key|operation|approval|grant|alert|message|session)Ids?)$/;

export function entryGist({ data, values }: JournalEntry, known: string[] = []): string {
  const isTelling = ([name, value]: [string, unknown]): boolean =>
    value !== null && value !== false && !FOR_PROGRAMS.test(name) && !known.includes(name);
  const fields = Object.entries({ ...data, ...values }).filter(isTelling);
  const agent = 'step' in data || !('agent' in data) ? [] : [['agent', data.agent]];
  return gistOf(
    Object.fromEntries(
      [...agent, ...fields].map(([name, value]) => [name, Array.isArray(value) ? value.map(gistOf).join(' ') : value]),
    ),
  );
}

/** One entry of a task's journal, as a line of its timeline. */
export function Event({ entry }: { entry: JournalEntry }) {
  return (
    <div class="event">
      <Moment at={entry.at} />
      <span>
        <strong>{phrase(entry.type)}</strong>
        {entry.actor !== 'Palier' && (
          <>
            {' by '}
            <Text>{entry.actor}</Text>
          </>
        )}{' '}
        <span class="muted">
          <Excerpt>{entryGist(entry, ['tool', 'input', 'objective', 'output'])}</Excerpt>
        </span>
      </span>
    </div>
  );
}
