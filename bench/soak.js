// A worker's memory under a steady load, minute by minute.
import { setTimeout as sleep } from 'node:timers/promises';
import { POLICY } from './contenders/palier.js';
import { onSite, percentile } from './site.js';
import { clientOn, completed, newStore } from './stage.js';
import { RUNS } from './work.js';
import { startWorkerProcess } from './worker/process.js';

await onSite({
  options: { minutes: { fallback: 20, max: 1440 }, 'tasks-a-minute': { fallback: 120, max: 10_000 } },
  async measure(site, { minutes, 'tasks-a-minute': rate }) {
    const settings = await newStore(site);
    const worker = await startWorkerProcess(site, settings, 'bench');
    const api = await clientOn(site, settings, 'admin');
    await api.policy.apply({ source: POLICY });
    await api.grants.add({ agent: 'bench', category: 'change', tier: 'auto', override: 'A benchmark' });

    const samples = Array.from({ length: minutes }, () => []);
    const from = performance.now();
    const sampler = setInterval(
      () => samples[Math.floor((performance.now() - from) / 60_000)]?.push(worker.residentMb()),
      5000,
    );
    site.atEnd(() => clearInterval(sampler));
    const running = [];
    let steps = 0;
    const play = async (at) => {
      const { id } = await api.tasks.start({ agent: 'bench', objective: 'Replay a run', input: at % RUNS.length });
      const { stepCount } = await completed({ api, signal: site.signal }, id);
      steps += stepCount;
    };
    for (let at = 0; at < minutes * rate; at += 1) {
      await sleep(Math.max(0, from + (at * 60_000) / rate - performance.now()), undefined, { signal: site.signal });
      running.push(play(at).catch(site.fail));
    }
    await Promise.all(running);
    site.signal.throwIfAborted();
    const byMinute = samples.map((some) => percentile(some, 0.5));
    const early = Math.min(5, minutes);
    return {
      tasks: running.length,
      steps,
      byMinute,
      early,
      ratio: Number((byMinute.at(-1) / byMinute[early - 1]).toFixed(2)),
    };
  },
  describe: ({ tasks, steps, byMinute, early, ratio }) => [
    `${tasks} tasks made ${steps} steps. The worker's resident MB, by minute: ${byMinute.join(', ')}.`,
    `The last minute over minute ${early}: ${ratio}.`,
  ],
});
