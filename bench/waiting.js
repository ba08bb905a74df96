// A worker's memory with many tasks awaiting approval. Then it is killed, and another has to finish them all.
import { inLanes, onSite } from './site.js';
import { clientOn, completed, newStore } from './stage.js';
import { startWorkerProcess } from './worker/process.js';

const AT_ONCE = 30;

await onSite({
  options: { tasks: { fallback: 10_000, max: 100_000 } },
  async measure(site, { tasks }) {
    const settings = await newStore(site);
    let worker = await startWorkerProcess(site, settings, 'payer');
    const [api, approver] = [await clientOn(site, settings, 'admin'), await clientOn(site, settings, 'approver')];
    await api.policy.apply({ source: 'rules: [{ id: everything, decision: allow }]' });
    await api.grants.add({ agent: 'payer', category: 'pay', tier: 'approval', override: 'A benchmark' });
    const figures = { tasks, idleMb: worker.residentMb(), peakMb: 0 };

    /** Gives the seconds that the work took for all tasks. */
    async function forAll(work) {
      const from = performance.now();
      await inLanes(tasks, AT_ONCE, async (at) => {
        site.signal.throwIfAborted();
        await work(`task-${at}`);
        if (at % 200 === 0) figures.peakMb = Math.max(figures.peakMb, worker.residentMb());
      });
      return Math.round((performance.now() - from) / 1000);
    }

    figures.startSeconds = await forAll(async (id) => {
      await api.tasks.start({ id, agent: 'payer', objective: 'Pay' });
      const { status } = await api.tasks.wait(id, { timeoutMs: 60_000 });
      if (status !== 'awaiting_approval') throw new Error(`${id} is ${status}.`);
    });
    figures.waitingMb = worker.residentMb();
    figures.peakMb = Math.max(figures.peakMb, figures.waitingMb);
    await worker.kill();
    worker = await startWorkerProcess(site, settings, 'payer');
    figures.approveSeconds = await forAll(async (id) => {
      const [asked] = (await api.approvals.list({ taskId: id })).items;
      await approver.approvals.approve(asked.id, { digest: asked.digest });
      const { output } = await completed({ api, signal: site.signal }, id);
      if (output !== 'executed') throw new Error(`The payment of ${id} is ${output}.`);
    });
    return figures;
  },
  describe: ({ tasks, idleMb, waitingMb, peakMb, startSeconds, approveSeconds }) => [
    `${tasks} tasks reached their approval in ${startSeconds} s. The worker went from ${idleMb} MB to ${waitingMb} MB.`,
    `After it was killed, all were approved and completed in ${approveSeconds} s. The peak of either worker was ${peakMb} MB.`,
  ],
});
