import { api } from '../api.ts';
import { LIVE_MS, useLoad } from '../loading.ts';
import { Icon } from '../parts/icon.tsx';
import { Shown } from '../parts/states.tsx';
import { ApprovalItem } from './approval.tsx';
import { ReviewItem } from './review.tsx';
import { WaitItem } from './wait.tsx';

/** One item, bound to the ID in the address for as long as it shows. Nothing but the person changes which. */
export function Item({ id, back, onward }: { id: string; back: string; onward: (() => void) | undefined }) {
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
