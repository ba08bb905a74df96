import type { ComponentChildren } from 'preact';
import type { Problem } from '../http.ts';
import type { Loaded, Paged } from '../loading.ts';
import { Icon, type IconName } from './icon.tsx';
import { Text } from './text.tsx';

export type Tone = 'good' | 'warn' | 'bad' | 'info' | 'plain';

const ICONS: Record<Tone, IconName> = { good: 'check', warn: 'warning', bad: 'warning', info: 'info', plain: 'info' };

export function Notice(props: { tone: Tone; isAlert?: boolean; children: ComponentChildren }) {
  return (
    <div class={`notice ${props.tone}`} role={props.isAlert ? 'alert' : undefined}>
      <Icon name={ICONS[props.tone]} />
      <div>{props.children}</div>
    </div>
  );
}

export function Refusal({ problem }: { problem: Problem | undefined }) {
  if (!problem) return null;
  return (
    <Notice tone="bad" isAlert>
      <Text>{problem.message}</Text>
    </Notice>
  );
}

export function Empty({ icon, title, children }: { icon: IconName; title: string; children?: ComponentChildren }) {
  return (
    <div class="empty">
      <Icon name={icon} />
      <h2>{title}</h2>
      <p>{children}</p>
    </div>
  );
}

const FAILURES: Record<number, string> = { 403: 'You may not see this', 404: 'Not found' };

export function Failure({ problem, retry }: { problem: Problem; retry(): void }) {
  return (
    <div class="empty failure" role="alert">
      <Icon name="warning" />
      <h2>{FAILURES[problem.status] ?? 'This could not be loaded'}</h2>
      <p>
        <Text>{problem.message}</Text>
      </p>
      <button type="button" onClick={retry}>
        Try again
      </button>
    </div>
  );
}

/** What stands in for an answer that has not come. */
export function Pending({ problem, reload }: Loaded<unknown>) {
  if (problem) return <Failure problem={problem} retry={reload} />;
  return (
    <div class="skeleton" role="status" aria-label="Loading">
      <i />
      <i />
      <i />
    </div>
  );
}

/** Floats over the page, so that nothing moves when the connection comes and goes. */
export function Stale({ problem }: { problem: Problem | undefined }) {
  if (!problem) return null;
  return (
    <div class="stale" role="status">
      This may be out of date. <Text>{problem.message}</Text>
    </div>
  );
}

export function Shown<Value>({ from, children }: { from: Loaded<Value>; children(value: Value): ComponentChildren }) {
  if (from.value === undefined) return <Pending {...from} />;
  return (
    <>
      {children(from.value)}
      <Stale problem={from.problem} />
    </>
  );
}

export function More({ of, label = 'Show more' }: { of: Paged<unknown>; label?: string }) {
  if (!of.more) return null;
  return (
    <button type="button" class="more" disabled={of.isFetchingMore} onClick={of.more}>
      {label}
    </button>
  );
}
