// When two spellings are one value. They are where the difference is none to the system that takes the value.

const HOST = String.raw`(?:[\p{L}\p{N}][\p{L}\p{N}-]{0,62}\.){1,10}\p{L}[\p{L}\p{N}-]{1,23}`;
const ADDRESS = new RegExp(String.raw`^(?:mailto:)?([\p{L}\p{N}._+'-]{1,64}@(${HOST}))$`, 'iu');
const LINK = new RegExp(String.raw`^(https?://)?(${HOST}|localhost|[\d.]{7,15})(:\d{1,5})?([/?#]\S*)?$`, 'iu');
const IBAN = /^[a-z]{2}\d\d[a-z\d]{8,30}$/i;

export type Spelling =
  | { is: 'address'; text: string; domain: string }
  /** `rest` keeps its case, since paths do. */
  | { is: 'link'; host: string; rest: string }
  /** An account's or a telephone's number, without what groups its digits. */
  | { is: 'account'; compact: string; text: string }
  | { is: 'number' | 'text'; text: string };

export function compact(text: string): string {
  return text.replace(text.startsWith('+') ? /[\s().-]/g : /[\s()-]/g, '').toUpperCase();
}

export function spellingOf(value: string): Spelling {
  const text = value.normalize('NFC').trim();
  const [, address, domain = ''] = ADDRESS.exec(text) ?? [];
  if (address) return { is: 'address', text: address.toLowerCase(), domain: domain.toLowerCase() };
  const [, scheme, host, port = '', rest = ''] = LINK.exec(text) ?? [];
  if (host && (scheme || /\p{L}/u.test(host)))
    return { is: 'link', host: host.toLowerCase() + port, rest: rest.replace(/^\/(?=$|[?#])/, '').replace(/\/$/, '') };
  const digits = compact(text);
  if (/^\+?\d{7,40}$/.test(digits) || (IBAN.test(digits) && /\d{6}/.test(digits)))
    return { is: 'account', compact: digits, text };
  // "#1001" is how people write the number 1001, and some systems too.
  const plain = text.replace(/^#(?=\w)/, '').replace(/\s+/g, ' ');
  return { is: /^\d{1,6}$/.test(plain) ? 'number' : 'text', text: plain };
}

/** A path, or a key that is made of both cases and digits, may well mean something else in another case. */
export function mindsCase(text: string): boolean {
  return (
    text.includes('/') || text.split(' ').some((word) => /\d/.test(word) && /[a-z]/.test(word) && /.[A-Z]/.test(word))
  );
}

export function isSameText(a: string, b: string): boolean {
  return a === b || (a.toLowerCase() === b.toLowerCase() && !mindsCase(a) && !mindsCase(b));
}

/** Whether an entry of the policy's list covers a value: itself, an address at a domain, or a link below a host or a `*`. */
export function covers(entry: string, value: Spelling): boolean {
  if (/^\*?@/.test(entry)) return value.is === 'address' && value.domain === entry.replace(/^\*?@/, '').toLowerCase();
  const known = spellingOf(entry.replace(/\/\*$/, ''));
  if (known.is === 'link') {
    const isDomain = !entry.includes('/');
    if (value.is === 'address') return isDomain && value.domain === known.host;
    if (value.is !== 'link' || value.host !== known.host) return false;
    // The server would resolve "..", in any of its spellings.
    const isBelow = value.rest.startsWith(`${known.rest}/`) && !/(\.|%2e){2}|\\/i.test(value.rest);
    return isDomain || value.rest === known.rest || (entry.endsWith('/*') && (isBelow || known.rest === ''));
  }
  if (known.is === 'account') return value.is === 'account' && value.compact === known.compact;
  return value.is === known.is && isSameText(value.text, known.text);
}

const ANY_LINK = new RegExp(
  String.raw`(?:[a-z][a-z+.-]{1,15}:|(?<=[("'=<]))//[^\s<>"]+|(?<![\p{L}\p{N}@/-]|[\p{L}\p{N}]\.)(?:${HOST}|\d{1,3}(?:\.\d{1,3}){3})(?::\d{1,5})?(?![\p{L}\p{N}@-])(?:[/?#][^\s<>"]*)?`,
  'giu',
);
/** With no scheme or path, "report.pdf" is no link. Mail clients make one of these. */
const USUAL_ENDINGS =
  /^www\.|\.(com|net|org|gov|edu|info|biz|io|ai|co|cc|gg|tv|app|dev|xyz|top|site|shop|store|club|cloud|online|link|live|click|page|tech|me|ly|tk|ru|cn|de|fr|es|nl|ch|uk|eu|us|ca|au|jp|br)$/i;

export function linksIn(prose: string): string[] {
  // Markdown sets a link's text, its target and the next link side by side.
  const text = prose.replace(/(?<=\])(?=\()|(?<=\)[^\s\w]{0,3}?)(?=!?\[)/g, ' ');
  return [...text.matchAll(ANY_LINK)].flatMap(({ 0: found, index }) => {
    const isInAddress = /^[\w.+-]*@/.test(text.slice(index + found.length, index + found.length + 65));
    const link = found
      .replace(/^\/\//, 'https://')
      .replace(found.includes('(') ? /(?:(?<=\))\)|[.,;:!?'*_\]]){1,9}$/ : /[.,;:!?'*_)\]]{1,9}$/, '');
    return !isInAddress && (/[/?#]/.test(link) || USUAL_ENDINGS.test(link)) ? [link] : [];
  });
}

/** The addresses of a header such as `Ann <ann@a.example>, bob@b.example`. Anything less plain is one value. */
export function recipientsIn(text: string): string[] {
  if (!text.includes('@') || text.length > 10_000) return [text];
  const parts = text
    .replace(/"[^"@<>\\]*"/g, '')
    .split(/[,;]/)
    .filter((part) => part.trim());
  const addresses = parts.map((part) => (/^[^<>@"\n]*<([^<>]*)>\s*$/.exec(part)?.[1] ?? part).trim());
  return addresses.length > 0 && addresses.every((address) => ADDRESS.test(address)) ? addresses : [text];
}
