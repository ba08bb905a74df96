const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;

/** Parses JSON, and keeps as text each integer that a number would round: a rounded ID names another record. */
export function parseExactly(text: string): unknown {
  // First, because the pattern is right and quick only on valid JSON.
  const value: unknown = JSON.parse(text);
  if (!/\d{16}/.test(text)) return value;
  const quoted = (token: string): string =>
    /^-?\d+$/.test(token) && !Number.isSafeInteger(Number(token)) ? `"${token}"` : token;
  return JSON.parse(text.replace(STRING_OR_NUMBER, quoted));
}
