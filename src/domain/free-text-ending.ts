/** The marker, perhaps in Markdown emphasis, with the space that French puts before a colon. */
const MARKER = /^[\s*_#>`]*(?:FAILURE|[ÉE]CHEC)[*_`]*\s?:[\s*_`]*/u;
const TYPE = /^(?:type\s?[=:]\s?)?[[(<]?([\p{L}\p{N}][\p{L}\p{N}_.-]{0,99})[\])>]?[\s*_`]*[-–—:|,;]*\s*/iu;

export interface TextFailure {
  code: string;
  message: string;
}

function codeFrom(type: string): string {
  return type
    .normalize('NFD')
    .replace(/[^\w.-]/g, '')
    .replace(/[._-]+$/, '')
    .toLowerCase();
}

/** The failure that an agent's last words report, if they do. Words that say nothing are a failure too. */
export function failureIn(ending: string): TextFailure | undefined {
  const text = ending.normalize('NFC');
  if (text.trim() === '') return { code: 'empty_ending', message: 'The agent ended without a result.' };
  const marker = MARKER.exec(text)?.[0];
  if (marker === undefined) return undefined;

  const rest = text.slice(marker.length);
  const [typed = '', type = ''] = TYPE.exec(rest) ?? [];
  const code = codeFrom(type);
  if (code === '')
    return { code: 'invalid_ending', message: `The agent reported a failure without its type: ${text.trim()}` };
  return { code, message: rest.slice(typed.length).trim() || code };
}
