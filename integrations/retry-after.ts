/** `Retry-After` holds seconds or a date. Some providers add a finer header of their own. */
export function retryAfterMs(headers: Record<string, unknown>, now: number): number | undefined {
  const number = (text: unknown): number => (/^\s*\d+(\.\d+)?\s*$/.test(String(text)) ? Number(text) : Number.NaN);
  const named = headers['retry-after'];
  const waitMs = [number(headers['retry-after-ms']), number(named) * 1000, Date.parse(String(named)) - now].find(
    Number.isFinite,
  );
  return waitMs === undefined ? undefined : Math.max(0, Math.ceil(waitMs));
}
