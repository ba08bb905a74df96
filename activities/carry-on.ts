import { Context } from '@temporalio/activity';
import { CALLS_PER_ACTIVITY, type Next, type Work } from '../domain/protocol.ts';
import { timeInCalls } from './invoke.ts';

// A round trip through Temporal costs several times what a quick call does. So an activity carries on with the work
// that follows its own, as long as that is quick. Each piece has its own transactions all the same, and a retry of the
// activity asks the store what is left. A write and its undo always get an activity of their own.

/** An activity takes on no further work this long after its own, so that its workflow soon hears signals again. */
const TURN_MS = 1000;
const MAX_PIECES = 20;
/** Work whose calls took longer than this the last time gets its own activity, under its own label. */
export const QUICK_MS = 100;

export type Piece = Pick<Work, 'do' | 'at' | 'label'>;

/** How far one activity has got. */
export interface Turn {
  startedAt: number;
  /** When it took on the first work that was not its own. */
  carriedOnAt?: number;
  pieces: number;
}

/** What one worker has seen of how long each tool's work takes. */
export class Pace {
  readonly #wasQuick = new Set<string>();

  async time(work: Piece, run: () => Promise<Next>): Promise<Next> {
    const key = `${work.do} ${work.label}`;
    const before = timeInCalls();
    const next = await run();
    if (timeInCalls() - before < QUICK_MS) this.#wasQuick.add(key);
    else this.#wasQuick.delete(key);
    return next;
  }

  /** Whether the current activity should do this work itself. */
  fits(work: Work, { startedAt, carriedOnAt, pieces }: Turn): boolean {
    const { info, cancellationSignal } = Context.current();
    const now = performance.now();
    const needsMs = work.timeoutMs * (work.do === 'decide' ? 1 : CALLS_PER_ACTIVITY);
    if (cancellationSignal.aborted || now - startedAt + needsMs + TURN_MS > info.startToCloseTimeoutMs) return false;
    if (pieces >= MAX_PIECES || now - (carriedOnAt ?? now) > TURN_MS) return false;
    if (work.heartbeatMs === undefined) return true;
    // Work that was quick may yet hang, so it goes only into an activity that heartbeats.
    const changesNothing = work.do === 'read' || work.do === 'propose' || work.do === 'verify';
    return !info.isLocal && changesNothing && this.#wasQuick.has(`${work.do} ${work.label}`);
  }
}
