import { useEffect, useState } from 'preact/hooks';
import { moment, span } from '../wording.ts';

const URGENT_MS = 15 * 60_000;

export function Moment({ at }: { at: string }) {
  return (
    <time dateTime={at} title={at}>
      {moment(at)}
    </time>
  );
}

export function TimeLeft({ until }: { until: string }) {
  const [now, setNow] = useState(Date.now);
  const leftMs = Date.parse(until) - now;
  useEffect(() => {
    const timer = setTimeout(() => setNow(Date.now()), leftMs > 0 && leftMs < 120_000 ? 1000 : 20_000);
    return () => clearTimeout(timer);
  }, [leftMs]);
  return (
    <time dateTime={until} title={`Until ${moment(until)}`} class={leftMs < URGENT_MS ? 'urgent' : ''}>
      {leftMs > 0 ? span(leftMs) : 'Overdue'}
    </time>
  );
}
