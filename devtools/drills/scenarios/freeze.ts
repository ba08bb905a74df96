import type { Jwks } from '../../../domain/token.ts';
import { SETTLE_MS, TIMEOUT_MS } from '../kinds.ts';
import type { Scenario } from './scenario.ts';

/** Long enough for the frozen worker's calls to be settled without it, even those that need a person. */
const FROZEN_MS = TIMEOUT_MS + SETTLE_MS + 4000;

export const freeze: Scenario = {
  name: 'freeze',
  summary: 'SIGSTOP of a worker in mid-call, and SIGCONT once its calls were taken over; the target checks tokens',
  async run(round, { url }) {
    const { target, random, clock } = round;
    target.jwks = (await (await fetch(`${url}/.well-known/jwks.json`)).json()) as Jwks;
    const held = await round.gather(round.plan(), ({ plan }) => {
      const action = plan.fails ? 'undo' : 'write';
      return `${action}:${random.pick(['before-send', 'before-send', 'after-effect'] as const)}`;
    });
    const pid = round.busiest(held.map(({ arrival }) => arrival?.pid));
    const worker = round.workers.get(pid);
    const hits = round.calls((call) => call.pid === pid);
    const injection = round.inject('worker frozen', hits, { pid });
    worker.kill('SIGSTOP');
    // The frozen tools have already checked their deadline, so they send their requests when they wake.
    for (const trap of held) trap.release(trap.arrival?.pid === pid ? 'deaf' : 'go');
    await clock.pause(FROZEN_MS);
    worker.kill('SIGCONT');
    injection.until = Date.now();

    // A call that came too late to be held is hit as well, but it heeds its signal and sends nothing.
    const deaf = held.filter(({ arrival, point }) => arrival?.pid === pid && point.endsWith('before-send'));
    const unsent = hits.filter(({ taskId, point }) =>
      deaf.some((trap) => trap.taskId === taskId && trap.point === point),
    );
    const since = (type: string) =>
      target.requests.filter((request) => request.pid === pid && request.type === type && request.at > injection.at);
    const hasSent = ({ operationId }: { operationId?: string }) =>
      since('sent').some((request) => request.operationId === operationId);
    if (!(await clock.until(() => unsent.every(hasSent)))) round.fail('The frozen worker never sent its requests.');
    await round.finish();
    round.note(`The target refused ${since('token_refused').length} late requests for their tokens.`);
    target.jwks = undefined;
  },
};
