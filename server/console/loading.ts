import { useCallback, useEffect, useMemo, useRef, useState } from 'preact/hooks';
import type { Page } from '../../domain/route.ts';
import { type Problem, problemOf } from './http.ts';

/** How often what a person decides on is read again, and how often the rest is. */
export const LIVE_MS = 2000;
export const CALM_MS = 10_000;

const CHANGED = 'palier:changed';

/** After the person has changed something, all that is kept up to date is read again at once. */
export function announceChange(): void {
  dispatchEvent(new Event(CHANGED));
}

export interface Loaded<Value> {
  /** The last good answer. It stays when a later request fails. */
  value: Value | undefined;
  problem: Problem | undefined;
  reload(): void;
}

/** Loads when `key` changes, and then every `everyMs` while the tab shows. An answer for another key is never given. */
export function useLoad<Value>(key: unknown[], load: () => Promise<Value>, everyMs?: number): Loaded<Value> {
  const name = JSON.stringify(key);
  const [state, setState] = useState<{ name: string; value?: Value; problem?: Problem }>({ name });
  const latest = useRef({ load, everyMs, run: (): void => {} });
  Object.assign(latest.current, { load, everyMs });

  useEffect(() => {
    let timer: ReturnType<typeof setTimeout> | undefined;
    let round = 0;
    const run = (): void => {
      const mine = ++round;
      clearTimeout(timer);
      const settle = (outcome: { value: Value } | { problem: Problem }): void => {
        if (mine !== round) return;
        setState((before) => ({ name, value: before.name === name ? before.value : undefined, ...outcome }));
        if (latest.current.everyMs) timer = setTimeout(refresh, latest.current.everyMs);
      };
      latest.current.load().then(
        (value) => settle({ value }),
        (error) => settle({ problem: problemOf(error) }),
      );
    };
    const refresh = (): void => {
      if (latest.current.everyMs && !document.hidden) run();
    };
    latest.current.run = run;
    run();
    addEventListener(CHANGED, refresh);
    document.addEventListener('visibilitychange', refresh);
    return () => {
      round += 1;
      clearTimeout(timer);
      removeEventListener(CHANGED, refresh);
      document.removeEventListener('visibilitychange', refresh);
    };
  }, [name]);

  const { value, problem } = state.name === name ? state : { value: undefined, problem: undefined };
  return { value, problem, reload: useCallback(() => latest.current.run(), []) };
}

export interface Paged<Item> extends Loaded<Item[]> {
  isFetchingMore: boolean;
  /** Undefined on the last page. */
  more: (() => void) | undefined;
}

/** A list that grows a page at a time. It is kept up to date until a second page is asked for. */
export function usePages<Item>(
  key: unknown[],
  fetchPage: (cursor: string | undefined) => Promise<Page<Item>>,
  everyMs?: number,
): Paged<Item> {
  type Grown = Page<Item> & { isFetching: boolean; problem?: Problem };
  const name = JSON.stringify(key);
  // One holder for each visit to a key, so that a late page never lands in another list.
  const holder = useMemo<{ grown?: Grown }>(() => ({}), [name]);
  const [, redraw] = useState({});
  const { grown } = holder;
  const first = useLoad(key, () => fetchPage(undefined), grown ? undefined : everyMs);
  const page = grown ?? first.value;

  const keep = (next: Grown): void => {
    holder.grown = next;
    redraw({});
  };
  const more = (): void => {
    if (!page?.next || holder.grown?.isFetching) return;
    keep({ items: page.items, next: page.next, isFetching: true });
    fetchPage(page.next).then(
      ({ items, next }) => keep({ items: [...page.items, ...items], next, isFetching: false }),
      (error) => keep({ ...page, isFetching: false, problem: problemOf(error) }),
    );
  };
  return {
    value: page?.items,
    problem: grown ? grown.problem : first.problem,
    reload: grown ? more : first.reload,
    isFetchingMore: grown?.isFetching ?? false,
    more: page?.next ? more : undefined,
  };
}

/** Runs one request at a time for a button or a form, and keeps what went wrong. */
export function useAction() {
  const [state, setState] = useState<{ isBusy: boolean; problem?: Problem }>({ isBusy: false });
  const isRunning = useRef(false);
  const run = (work: () => Promise<unknown>): void => {
    if (isRunning.current) return;
    isRunning.current = true;
    setState({ isBusy: true });
    const end = (problem?: Problem): void => {
      isRunning.current = false;
      setState({ isBusy: false, problem });
      announceChange();
    };
    Promise.resolve()
      .then(work)
      .then(
        () => end(),
        (error) => end(problemOf(error)),
      );
  };
  return { ...state, run };
}
