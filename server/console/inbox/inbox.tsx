import { useEffect, useLayoutEffect, useRef } from 'preact/hooks';
import type { InboxKind } from '../../../domain/inbox.ts';
import { api } from '../api.ts';
import { LIVE_MS, useLoad } from '../loading.ts';
import { Icon } from '../parts/icon.tsx';
import { Empty, Shown } from '../parts/states.tsx';
import { Excerpt } from '../parts/text.tsx';
import { TimeLeft } from '../parts/time.tsx';
import { navigate, pathTo, type Query, useTitle } from '../shell/address.ts';
import { useKeys } from '../shell/keys.ts';
import { figure } from '../wording.ts';
import { ApprovalItem } from './approval.tsx';
import { headlineOf, KINDS, labelOf } from './headline.ts';
import { type Row, useQueue } from './queue.ts';
import { ReviewItem } from './review.tsx';
import { WaitItem } from './wait.tsx';

/** One item, bound to the ID in the address for as long as it shows. Nothing but the person changes which. */
function Item({ id, back, onward }: { id: string; back: string; onward: (() => void) | undefined }) {
  const loaded = useLoad(
    [id],
    async () => {
      const briefing = await api.inbox.show(id);
      return { briefing, review: briefing.kind === 'review' ? await api.reviews.show(id) : undefined };
    },
    LIVE_MS,
  );
  return (
    <article class="item" aria-label="The item to decide on">
      <a class="back" href={back}>
        <Icon name="back" />
        Inbox
      </a>
      <Shown from={loaded}>
        {({ briefing, review }) => {
          if (briefing.approval)
            return <ApprovalItem briefing={briefing} approval={briefing.approval} onward={onward} />;
          if (review) return <ReviewItem briefing={briefing} review={review} onward={onward} />;
          return <WaitItem briefing={briefing} onward={onward} />;
        }}
      </Shown>
    </article>
  );
}

function Line({ row: { item, isClosed }, href, isCurrent }: { row: Row; href: string; isCurrent: boolean }) {
  const anchor = useRef<HTMLAnchorElement>(null);
  useEffect(() => {
    if (isCurrent) anchor.current?.scrollIntoView({ block: 'nearest' });
  }, [isCurrent]);
  const isCall = item.kind === 'approval' || item.kind === 'review';
  return (
    <li>
      <a ref={anchor} href={href} class={`row ${item.kind}${isClosed ? ' closed' : ''}`} aria-current={isCurrent}>
        <Icon name={item.kind} />
        <strong>{headlineOf(item)}</strong>
        <b>{item.amount !== undefined && figure(item.amount)}</b>
        <span class="about">
          <Excerpt>{isCall || item.kind === 'unknown_outcome' ? item.objective : item.detail}</Excerpt>
        </span>
        <small>
          {labelOf(item)} · {item.agent}
        </small>
        <small>{isClosed ? 'Closed' : <TimeLeft until={item.expiresAt} />}</small>
      </a>
    </li>
  );
}

export function InboxPage({ id, query }: { id: string | undefined; query: Query }) {
  const kind = Object.keys(KINDS).find((known) => known === query.kind) as InboxKind | undefined;
  const filter = { kind, agent: query.agent };
  const { loaded, rows, more, tidy } = useQueue(kind, query.agent);
  const counts = useRef(loaded.value?.counts);
  counts.current = loaded.value?.counts ?? counts.current;
  const total = Object.values(counts.current ?? {}).reduce((sum, count) => sum + count, 0);
  useTitle(total > 0 ? `Inbox (${figure(total)})` : 'Inbox');

  const at = rows.findIndex(({ item }) => item.id === id);
  const isOpen = (row: Row): boolean => !row.isClosed && row.item.id !== id;
  const [next, previous] = [rows.slice(at + 1).find(isOpen), rows.slice(0, Math.max(at, 0)).findLast(isOpen)];
  const pathOf = (row: Row): string => pathTo('inbox', row.item.id, filter);
  const go = (row: Row | undefined) => row && (() => navigate(pathOf(row)));
  const onward = go(next ?? rows.find(isOpen));
  useKeys({ j: onward, k: go(previous) });

  // Only when the list first loads: an item that opened later could catch a click meant for something else.
  useLayoutEffect(() => {
    if (!id && rows[0] && matchMedia('(min-width: 860px)').matches) navigate(pathOf(rows[0]), { replace: true });
  }, [loaded.value === undefined]);

  const tab = (name: InboxKind | undefined, label: string, count: number | undefined) => (
    <a key={label} href={pathTo('inbox', undefined, { ...filter, kind: name })} aria-current={name === kind}>
      {label} <span>{count ? figure(count) : ''}</span>
    </a>
  );
  return (
    <div class="inbox">
      <section class="queue" aria-label="Waiting">
        <header>
          <h1>Inbox</h1>
          {query.agent && (
            <a href={pathTo('inbox', undefined, { kind })} class="muted">
              Only <Excerpt>{query.agent}</Excerpt> ✕
            </a>
          )}
          {tidy && (
            <button type="button" class="link" onClick={tidy} title="Drop what is closed, and sort by deadline">
              Tidy up
            </button>
          )}
        </header>
        <nav class="kinds" aria-label="Kinds">
          {tab(undefined, 'All', total)}
          {Object.entries(KINDS).map(([name, [, many]]) =>
            tab(name as InboxKind, many, counts.current?.[name as InboxKind]),
          )}
        </nav>
        <div class="rows">
          <Shown from={loaded}>
            {() =>
              rows.length === 0 ? (
                <Empty icon="check" title="Nothing waits for you">
                  What needs a person appears here by itself.
                </Empty>
              ) : (
                <ul>
                  {rows.map((row) => (
                    <Line key={row.item.id} row={row} href={pathOf(row)} isCurrent={row.item.id === id} />
                  ))}
                </ul>
              )
            }
          </Shown>
          {more && (
            <button type="button" class="more" onClick={more}>
              Show more
            </button>
          )}
        </div>
      </section>
      {id ? (
        <Item key={id} id={id} back={pathTo('inbox', undefined, filter)} onward={onward} />
      ) : (
        <div class="item unchosen">
          <Empty icon="inbox" title={rows.length > 0 ? 'Choose an item' : 'An item opens here'}>
            <kbd>J</kbd> opens the next, <kbd>A</kbd> then <kbd>Enter</kbd> approves, <kbd>E</kbd> edits and{' '}
            <kbd>R</kbd> rejects.
          </Empty>
        </div>
      )}
    </div>
  );
}
