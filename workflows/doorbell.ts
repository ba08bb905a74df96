import { CancellationScope, defineSignal, setHandler } from '@temporalio/workflow';
import { type Bell, type News, SIGNALS } from '../domain/protocol.ts';

/** Past this many unread signals, further ones still wake the workflow but are not journaled. */
const MAX_BELLS = 100;
const ID = /^[\w.:-]{1,200}$/;

/** Collects signals and a cancellation. They say only that the store is worth another look. */
export class Doorbell {
  #bells: Bell[] = [];
  #cancelled = false;

  constructor() {
    for (const signal of SIGNALS) {
      setHandler(defineSignal<[unknown]>(signal), (payload) => {
        const ref = typeof payload === 'string' && ID.test(payload) ? payload : null;
        if (this.#bells.length < MAX_BELLS) this.#bells.push({ signal, ref });
      });
    }
    CancellationScope.current().cancelRequested.catch(() => {
      this.#cancelled = true;
    });
  }

  get hasRung(): boolean {
    return this.#bells.length > 0 || this.#cancelled;
  }

  /** Passes on what has been heard. It is forgotten only once `tell` has succeeded. */
  async report<Answer>(tell: (news: News) => Promise<Answer>): Promise<Answer> {
    const news = { bells: [...this.#bells], cancelled: this.#cancelled };
    const answer = await tell(news);
    this.#bells = this.#bells.slice(news.bells.length);
    if (news.cancelled) this.#cancelled = false;
    return answer;
  }
}
