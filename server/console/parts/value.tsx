import { useState } from 'preact/hooks';
import { isRecord } from '../json.ts';
import { counted } from '../wording.ts';
import { LongText, Text } from './text.tsx';

const FIELDS_AT_ONCE = 40;

/** Text that could be taken for another value, or whose spaces would not show, gets quotation marks. */
const AMBIGUOUS = /^$|^\s|\s$|^"|^(true|false|null|\[\]|\{\}|-?[\d.]+(e[+-]?\d+)?)$/;

function Fields({ fields }: { fields: [string, unknown][] }) {
  const [shown, setShown] = useState(FIELDS_AT_ONCE);
  return (
    <>
      <dl class="fields">
        {fields.slice(0, shown).map(([name, item]) => (
          <div key={name} class={typeof item === 'object' && item !== null ? 'nested' : ''}>
            <dt>
              <Text>{name}</Text>
            </dt>
            <dd>
              <Value value={item} />
            </dd>
          </div>
        ))}
      </dl>
      {fields.length > shown && (
        <button type="button" class="link" onClick={() => setShown(shown * 5)}>
          Show more ({counted(fields.length - shown, 'field')} left)
        </button>
      )}
    </>
  );
}

/** Any JSON, under the very names that it has. */
export function Value({ value }: { value: unknown }) {
  if (value === undefined) return <span class="muted">—</span>;
  if (typeof value === 'string') {
    if (value === '[masked]') return <span class="masked">[masked]</span>;
    return <LongText>{AMBIGUOUS.test(value) ? `"${value}"` : value}</LongText>;
  }
  if (typeof value !== 'object' || value === null || Object.keys(value).length === 0)
    return <span class="literal">{JSON.stringify(value)}</span>;
  const fields = Array.isArray(value)
    ? value.map((item, at): [string, unknown] => [`#${at + 1}`, item])
    : Object.entries(value).filter(([, item]) => item !== undefined);
  return <Fields fields={fields} />;
}

/** A value on one line. */
export function gistOf(value: unknown): string {
  const plain = (item: unknown): string => (typeof item === 'string' ? item : (JSON.stringify(item) ?? ''));
  if (!isRecord(value)) return plain(value);
  return Object.entries(value)
    .map(([name, item]) => `${name}: ${plain(item)}`)
    .join(', ');
}
