import type { DrillTask, Round } from '../round.ts';
import type { Outage } from '../stack/store.ts';
import type { Point } from '../target/barrier.ts';
import { allPages } from '../waiting.ts';
import type { Scenario } from './scenario.ts';

/** Longer than the heartbeat timeout of most calls. */
const OUTAGE_MS = 3000;
/** The sweep delivers a signal that has been owed for two seconds, so the server has to die sooner. */
const RECORDING_MS = 1200;

function pointsOf({ plan, fate }: DrillTask): Point[] {
  if (plan.fails) return ['undo:before-send', 'undo:after-effect'];
  const points: Point[] = ['write:before-send', 'write:after-effect', 'last-decision'];
  return fate === 'irreversible' ? [...points, 'approval'] : points;
}

/** The work that was held goes on during the outage, so that its answers come when they cannot be passed on. */
async function goThrough(round: Round, fault: string, outage: Outage): Promise<void> {
  const held = await round.gather(round.plan(), (task) => round.random.pick(pointsOf(task)));
  const hits = held.flatMap((trap) => round.heldBy(trap));
  const injection = round.inject(fault, hits, 'all');
  await outage.begin();
  for (const trap of held) trap.release();
  await round.clock.pause(OUTAGE_MS);
  await outage.end();
  injection.until = Date.now();
}

export const restartTemporal: Scenario = {
  name: 'restart-temporal',
  summary: 'SIGKILL of Temporal with work in flight, and a restart on its database file',
  run: (round, { temporal: { server } }) =>
    goThrough(round, 'Temporal killed', { begin: server.kill, end: server.restart }),
};

export const restartStore: Scenario = {
  name: 'restart-store',
  summary: 'PostgreSQL crashes and restarts; for SQLite, a process takes the write lock and is killed holding it',
  run: async (round, { store }) => goThrough(round, 'store out', await store.prepareOutage()),
};

export const killServer: Scenario = {
  name: 'kill-server',
  summary: 'SIGKILL of the server after it has recorded approvals and before it has signalled them',
  async run(round, { api, proxy, server }) {
    const held = await round.gather(round.plan({ tier: 'approval' }), () => 'approval');
    proxy.swallow();
    for (const trap of held) trap.release();

    // An operation is `ready` from its approval until its workflow hears of it.
    let unheard: string[] = [];
    const giveUpAt = Date.now() + RECORDING_MS;
    await round.clock.until(async () => {
      const ready = await allPages((paging) => api.operations.list({ ...paging, status: 'ready' }));
      unheard = held.map(({ taskId }) => taskId).filter((id) => ready.some(({ taskId }) => taskId === id));
      return unheard.length === held.length || (unheard.length > 0 && Date.now() > giveUpAt);
    });
    round.inject(
      'server killed',
      unheard.map((taskId) => round.hit({ taskId, point: 'before-signal' })),
    );
    await server.kill();
    proxy.restore();
    await server.restart();
  },
};
