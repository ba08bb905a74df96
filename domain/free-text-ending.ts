/** The marker, perhaps in Markdown emphasis, with the space that French puts before a colon. */
const MARKER = /^[\s*_#>`]*(?:FAILURE|[ÉE]CHEC)[*_`]*\s?:[\s*_`]*/u;
const TYPE = /^(?:type\s?[=:]\s?)?[[(<]?([\p{L}\p{N}][\p{L}\p{N}_.-]{0,99})[\])>]?[\s*_`]*[-–—:|,;]*\s*/iu;

/** How a sentence opens, where a type was expected. */
const PROSE =
  /^(?:(?:the|an?|i|we|it|there|this|no|not|could|cannot|unable|l[ae]s?|une?|je|nous|il|pas|impossible)\s+\p{L}|[lj]['’])/iu;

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
  if (code === '' || PROSE.test(rest))
    return { code: 'invalid_ending', message: `The agent reported a failure without its type: ${text.trim()}` };
  return { code, message: rest.slice(typed.length).trim() || code };
}
