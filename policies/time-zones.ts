import { LRUCache } from 'lru-cache';

const MINUTE_MS = 60_000;
const OFFSET = /([+-])(\d\d):([0-5]\d)(?::(\d\d))?$/;
const FIXED_ZONE = /^[+-](0\d|1[0-4]):[0-5]\d$/;

/** How far a zone's clocks are ahead of UTC at an instant. The machine's own zone plays no part. */
export type OffsetAt = (atMs: number) => number;

const zones = new LRUCache<string, OffsetAt>({ max: 1000 });

function parseOffsetMs(text: string): number {
  const [, sign, hours = 0, minutes = 0, seconds = 0] = OFFSET.exec(text) ?? [];
  return (sign === '-' ? -1000 : 1000) * (Number(hours) * 3600 + Number(minutes) * 60 + Number(seconds));
}

function openZone(timeZone: string): OffsetAt {
  if (FIXED_ZONE.test(timeZone)) {
    const fixedMs = parseOffsetMs(timeZone);
    return () => fixedMs;
  }
  const format = new Intl.DateTimeFormat('en-US', { timeZone, timeZoneName: 'longOffset' });
  // Formatting costs as much as a whole decision, and clocks change only on the minute.
  let knownMinute = Number.NaN;
  let offsetMs = 0;
  return (atMs) => {
    const minute = Math.floor(atMs / MINUTE_MS);
    if (minute !== knownMinute) {
      offsetMs = parseOffsetMs(format.format(minute * MINUTE_MS));
      knownMinute = minute;
    }
    return offsetMs;
  };
}

/** Takes an IANA name or a fixed offset such as `+05:30`, and throws a RangeError on anything else. */
export function offsetsOf(timeZone: string): OffsetAt {
  let zone = zones.get(timeZone);
  if (!zone) {
    zone = openZone(timeZone);
    zones.set(timeZone, zone);
  }
  return zone;
}

export function isTimeZone(name: string): boolean {
  try {
    offsetsOf(name);
    return true;
  } catch {
    return false;
  }
}
