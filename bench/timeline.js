// Where a step's time goes, under Palier and under plain Temporal, from the times of the events in their histories.
import { table } from '../dist/cli/layout.js';
import { onSite } from './site.js';
import { taskByTask, warmUp } from './turns.js';
import { RUNS } from './work.js';

const CONTENDERS = ['palier', 'plain'];
const PARTS = ['starting', 'queueing', 'workflow', 'activities', 'ending'];

/** The time up to each of these events belongs to that part. Temporal writes the others along with one of them. */
const PART_BEFORE = {
  workflowExecutionStartedEventAttributes: 'starting',
  workflowTaskStartedEventAttributes: 'queueing',
  workflowTaskCompletedEventAttributes: 'workflow',
  activityTaskCompletedEventAttributes: 'activities',
};

/** A long task has several runs. */
async function eventsOf(site, id, runId) {
  const { events } = await site.temporal.workflow.getHandle(id, runId).fetchHistory();
  const earlier = events[0].workflowExecutionStartedEventAttributes.continuedExecutionRunId;
  return earlier ? [...(await eventsOf(site, id, earlier)), ...events] : events;
}

async function account(site, played) {
  const sums = Object.fromEntries([...PARTS, 'events', 'activityCount'].map((name) => [name, 0]));
  for (const { id, from, to } of played) {
    let last = from;
    for (const event of await eventsOf(site, id)) {
      sums.events += 1;
      const part = PART_BEFORE[Object.keys(PART_BEFORE).find((name) => event[name])];
      if (!part) continue;
      const at = Number(event.eventTime.seconds) * 1000 + event.eventTime.nanos / 1e6;
      sums[part] += at - last;
      last = at;
      if (part === 'activities') sums.activityCount += 1;
    }
    sums.ending += to - last;
  }
  const steps = played.reduce((sum, { run }) => sum + RUNS[run].length, 0);
  return Object.fromEntries(Object.entries(sums).map(([name, sum]) => [name, Number((sum / steps).toFixed(1))]));
}

await onSite({
  options: { tasks: { fallback: 36, max: 1000 } },
  async measure(site, { tasks }) {
    const contenders = [];
    for (const name of CONTENDERS) {
      const run = await (await import(`./contenders/${name}.js`)).start(site, { isLocal: false });
      await warmUp(site, { name, run });
      contenders.push({ name, run, played: [] });
    }
    for (const [each, run] of taskByTask(contenders, tasks)) {
      site.signal.throwIfAborted();
      const [id, from] = [`${each.name}-${each.played.length}`, Date.now()];
      await each.run(id, run);
      each.played.push({ id, run, from, to: Date.now() });
    }
    const rows = contenders.map(async ({ name, played }) => ({ name, ...(await account(site, played)) }));
    return { tasks, contenders: await Promise.all(rows) };
  },
  describe: ({ tasks, contenders }) => [
    `Milliseconds a step, then history events and ordinary activities a step, over ${tasks} tasks one at a time.`,
    ...table(contenders, Object.fromEntries(Object.keys(contenders[0]).map((name) => [name, (row) => row[name]]))),
  ],
});
