export const MASK = '[masked]';

const SECRET_NAME =
  '(?:pass(?:word|wd|phrase)|secret|(?:api|access|secret|private)[_-]?key|(?:access|auth|api|refresh|id|session|bearer)[_-]?token|cv[cv]2?)';

/** A field whose name says that it holds a secret. */
const SECRET_FIELD = new RegExp(`(?:${SECRET_NAME}|^authorization|^token|^cookie)$`, 'i');

// The first group of each shape is kept and the rest is masked. No shape backtracks beyond a fixed length, since an
// agent chooses the text.
const SHAPES: readonly RegExp[] = [
  /()-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----[^-]*(?:-----END [A-Z ]{0,20}PRIVATE KEY-----)?/g,
  /(\bBearer[ \t]{1,4})(?![a-z]{1,15}\.?(?![\w.~+/=-]))[\w.~+/=-]{6,}/gi,
  /(\bAuthorization["']?[:=] ?["']?(?:Basic|Token) )[\w+/=.-]+/gi,
  /(:\/\/[^\s:/@"]{0,256}:)[^\s/"]{1,256}(?=@)/g,
  /()(?<![\w-])eyJ[\w-]{8,4096}\.[\w-]{8,8192}\.[\w-]*/g,
  /()(?<![A-Za-z0-9])(?:sk-|[srp]k_(?:live|test)_|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|whsec_|npm_|plr_|AIza)[\w-]{16,}/g,
  /()\b(?:AKIA|ASIA)[0-9A-Z]{16}\b/g,
  new RegExp(`(${SECRET_NAME}\\\\?["'] ?: ?\\\\?["'])[^"'\\\\]+`, 'gi'),
  new RegExp(`((?:${SECRET_NAME}|\\btoken)=|(?:x-api-key|\\bpassword): ?)(?!\\[masked\\])[^\\s&"'\\\\]+`, 'gi'),
];

const CARD = /(?<!\w|\d\.)[2-6]\d{3}(?:\d{9,15}|([ -])(?:\d{4}\1\d{4}\1\d{4}|\d{6}\1\d{4,5}))(?!\w|\.\d)/g;

function passesLuhn(text: string): boolean {
  const digits = [...text.replace(/\D/g, '')].reverse().map(Number);
  return (
    digits.reduce((sum, digit, at) => sum + (at % 2 ? ((digit * 2) % 10) + Number(digit > 4) : digit), 0) % 10 === 0
  );
}

function maskCards(text: string): string {
  let masked = '';
  let copied = 0;
  CARD.lastIndex = 0;
  for (let match = CARD.exec(text); match; match = CARD.exec(text)) {
    if (passesLuhn(match[0])) {
      masked += text.slice(copied, match.index) + MASK;
      copied = CARD.lastIndex;
    } else {
      // A card number may start at a later group of this candidate.
      CARD.lastIndex = match.index + 1;
    }
  }
  return masked + text.slice(copied);
}

export function isSecretField(name: string): boolean {
  return name.length <= 200 && SECRET_FIELD.test(name);
}

/** Masks bearer tokens, API keys, private keys, card numbers, and passwords in URLs and `name=value` pairs. */
export function maskShapes(text: string): string {
  if (text.length < 7) return text;
  return maskCards(SHAPES.reduce((masked, shape) => masked.replace(shape, `$1${MASK}`), text));
}
