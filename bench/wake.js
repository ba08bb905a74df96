// The time from a prerequisite's `task.completed` to its dependant's `task.woken`, down a chain of tasks.
import { setTimeout as sleep } from 'node:timers/promises';
import { allPages } from '../dist/devtools/drills/waiting.js';
import { defineAgent } from '../dist/index.js';
import { benchmark, completed } from './stage.js';

/** Starting the chain's workflows is work too, and is left to finish first. */
const SETTLE_MS_PER_TASK = 60;

const agent = () =>
  defineAgent({
    identity: 'link',
    version: '1',
    owner: 'admin',
    tools: [],
    decide: ({ prerequisites }) => (prerequisites.length > 0 ? { done: 'Passed on' } : { handOver: 'Start the chain' }),
  });

async function measure(stage, wakes) {
  const { api, signal } = stage;
  const tasks = Array.from({ length: wakes + 1 }, (_, at) => ({
    id: `t${at}`,
    agent: 'link',
    objective: 'Pass it on',
    ...(at > 0 ? { after: [`t${at - 1}`] } : {}),
  }));
  await api.plans.run({ id: 'chain', tasks });
  await api.tasks.wait('chain/t0', { timeoutMs: 60_000 });
  await sleep(1000 + wakes * SETTLE_MS_PER_TASK, undefined, { signal });
  await api.tasks.complete('chain/t0', {});
  await completed(stage, `chain/t${wakes}`);

  const timesOf = async (type) => {
    const entries = await allPages((paging) => api.journal.show({ ...paging, type }));
    return new Map(entries.map(({ taskId, at }) => [taskId, Date.parse(at)]));
  };
  const [ended, woken] = [await timesOf('task.completed'), await timesOf('task.woken')];
  const times = tasks.slice(1).map(({ id, after }) => woken.get(`chain/${id}`) - ended.get(`chain/${after[0]}`));
  if (times.some(Number.isNaN)) throw new Error('The journal lacks an end or a waking.');
  times.sort((a, b) => a - b);
  const rank = (share) => times[Math.ceil(times.length * share) - 1];
  return { wakes, p50Ms: rank(0.5), p95Ms: rank(0.95), maxMs: rank(1) };
}

await benchmark({
  option: { name: 'wakes', fallback: 100, max: 199 },
  agent,
  measure,
  describe: ({ wakes, p50Ms, p95Ms, maxMs }) => [
    `${wakes} wake-ups: p50 ${p50Ms} ms, p95 ${p95Ms} ms, max ${maxMs} ms.`,
  ],
});
