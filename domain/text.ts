/** Control, direction-changing, invisible and unassigned characters: all that a screen would obey or hide. */
const UNSEEN = /[\p{C}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}\u2800]/gu;
const SHORT_ESCAPES: Record<string, string> = { '\n': '\\n', '\r': '\\r', '\t': '\\t' };

function escapeOf(character: string): string {
  const units = character.split('').map((unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`);
  return SHORT_ESCAPES[character] ?? units.join('');
}

/** One line of inert text. The escapes are JSON's, so a line of JSON keeps its value. */
export function inert(text: string): string {
  return text.replace(UNSEEN, escapeOf);
}

/** `0.01234` gives `1.23%`. */
export function percent(rate: number): string {
  return `${Number((rate * 100).toPrecision(3))}%`;
}
