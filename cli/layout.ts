import { inert, jsonLines } from './terminal.ts';

const BRIEF_LENGTH = 60;
const ONE_LINE_LENGTH = 100;
/** Fields that hold any JSON. They are always written as JSON, so that the text "7" and the number 7 differ. */
const VALUES = ['input', 'output', 'facts', 'preview', 'value', 'lateAnswer'];

/** A table's columns, by heading. Free text goes last, where its width moves nothing. */
export type Columns<Item> = Record<string, (item: Item) => string | number | undefined>;

/** `useCase` gives `use`, `case`. */
export function wordsOf(name: string): string[] {
  return name.split(/(?=[A-Z])/).map((word) => word.toLowerCase());
}

/** The start of a text or a value, for a table's cell. */
export function brief(value: unknown, length = BRIEF_LENGTH): string {
  const text = typeof value === 'string' ? value : (JSON.stringify(value) ?? '');
  return text.length > length ? `${text.slice(0, length - 1).toWellFormed()}…` : text;
}

export function toSeconds(time: string | undefined): string | undefined {
  return time?.replace(/\.\d+Z$/, 'Z');
}

export function counted(count: number, one: string, many = `${one}s`): string {
  return `${count} ${count === 1 ? one : many}`;
}

export function table<Item>(items: readonly Item[], columns: Columns<Item>): string[] {
  const cells = Object.values(columns);
  const rows = [
    Object.keys(columns).map((heading) => wordsOf(heading).join(' ').toUpperCase()),
    ...items.map((item) => cells.map((cell) => inert(String(cell(item) ?? '')) || '-')),
  ];
  const widths = cells.map((_, at) => rows.reduce((widest, row) => Math.max(widest, row[at]?.length ?? 0), 0));
  return rows.map((row) =>
    row.map((cell, at) => (at < row.length - 1 ? cell.padEnd(widths[at] ?? 0) : cell)).join('  '),
  );
}

function linesOf(name: string, value: unknown): string[] {
  if (!VALUES.includes(name)) {
    if (typeof value !== 'object') return [String(value)];
    if (Array.isArray(value) && value.every((item) => typeof item === 'string'))
      return value.length > 0 ? [value.join(', ')] : [];
  }
  const line = JSON.stringify(value);
  return line.length > ONE_LINE_LENGTH ? jsonLines(value) : [line];
}

/** Every field of a record under its name, and in full. */
export function details(record: object): string[] {
  const fields = Object.entries(record).filter(([, value]) => value !== undefined);
  const labelOf = (name: string) => `${wordsOf(name).join(' ')}:`;
  const width = Math.max(...fields.map(([name]) => labelOf(name).length)) + 1;
  return fields.flatMap(([name, value]) =>
    linesOf(name, value).map((line, at) => (at === 0 ? labelOf(name) : '').padEnd(width) + line),
  );
}
