import { startSweeping } from '../../worker/background.ts';
import { useLedger } from '../support/ledger-rig.ts';
import { until } from '../support/until.ts';
import { createWorld } from '../support/world.ts';

const rig = useLedger(createWorld());

test('a lease from before the clock was set back does not stop the sweep', async () => {
  const expiresAt = rig.service.ledger.store.clock.now() + 3_600_000;
  await rig.db.updateTable('leases').set({ expiresAt }).execute();
  const stop = startSweeping(rig.service, { sweepMs: 20, upkeepMs: 60_000, patienceMs: 60_000 });
  await until(
    async () =>
      (await rig.db.selectFrom('leases').selectAll().where('name', '=', 'sweep').executeTakeFirst()).finishedAt,
  ).finally(stop);
});
