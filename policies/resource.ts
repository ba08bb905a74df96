const MAX_LENGTH = 2000;
const MAX_DECODINGS = 8;

const SCHEME = /^[a-z][a-z0-9+.-]*:\/\//i;
const CONTROL = /[\p{Cc}\p{Cs}\p{Zl}\p{Zp}]/u;
const INVISIBLE = /\p{Default_Ignorable_Code_Point}/gu;
/** Some servers drop the spaces around a segment, or what follows a `;`, before they resolve it. */
const DOT_SEGMENT = /(?:^|[/\\]) *\.\.? *(?:$|[/\\;?#])/;
/** Lax decoders read these forbidden spellings of UTF-8 as ASCII, such as `%c0%ae` for a dot. */
const OVERLONG = /%c[01]%|%e0%[89]|%f0%8/i;

/** Peels off one layer of what a target might undo before it resolves the path. */
function decodeOnce(text: string): string {
  return text
    .replace(/(?:%[0-9a-f]{2})+/gi, (run) => Buffer.from(run.replaceAll('%', ''), 'hex').toString())
    .replace(/%u([0-9a-f]{4})/gi, (_escape, hex: string) => String.fromCharCode(Number.parseInt(hex, 16)))
    .normalize('NFKC')
    .replace(INVISIBLE, '');
}

function problemOf(raw: string): string | undefined {
  if (raw.length > MAX_LENGTH) return `is over the limit of ${MAX_LENGTH} characters`;
  let form = raw;
  for (let round = 0; round <= MAX_DECODINGS; round++) {
    if (CONTROL.test(form)) return 'holds a control character or a lone surrogate';
    if (DOT_SEGMENT.test(form)) return 'holds a "." or ".." segment';
    if (OVERLONG.test(form)) return 'holds an overlong UTF-8 escape';
    const decoded = decodeOnce(form);
    if (decoded === form) return undefined;
    form = decoded;
  }
  return `is encoded more than ${MAX_DECODINGS} times over`;
}

/**
 * Gives the spelling of a resource that rules and caps see. A path that could lead out of its own prefix is refused
 * rather than resolved, because Palier cannot know how the target would resolve it.
 */
export function normaliseResource(raw: string): { resource: string } | { problem: string } {
  const problem = problemOf(raw);
  if (problem) return { problem: `The resource ${problem}.` };
  const scheme = SCHEME.exec(raw)?.[0] ?? '';
  return { resource: scheme + raw.slice(scheme.length).replace(/\/{2,}/g, '/') };
}
