// Where a step's time goes, under Palier and under plain Temporal, from the times of the events in their histories.
import { table } from '../dist/cli/layout.js';
import { inLanes, onSite } from './site.js';
import { RUNS } from './work.js';

const CONTENDERS = ['palier', 'plain'];
const WARM_UP = 60;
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
      const play = await (await import(`./contenders/${name}.js`)).start(site, { isLocal: false });
      await inLanes(WARM_UP, 10, (at) => play(`${name}-warm-${at}`, at % RUNS.length));
      contenders.push({ name, play, played: [] });
    }
    for (let at = 0; at < tasks; at += 1) {
      for (const { name, play, played } of at % 2 === 0 ? contenders : contenders.toReversed()) {
        site.signal.throwIfAborted();
        const [id, run, from] = [`${name}-${at}`, at % RUNS.length, Date.now()];
        await play(id, run);
        played.push({ id, run, from, to: Date.now() });
      }
    }
    const rows = contenders.map(async ({ name, played }) => ({ name, ...(await account(site, played)) }));
    return { tasks, contenders: await Promise.all(rows) };
  },
  describe: ({ tasks, contenders }) => [
    `Milliseconds a step, then history events and ordinary activities a step, over ${tasks} tasks one at a time.`,
    ...table(contenders, Object.fromEntries(Object.keys(contenders[0]).map((name) => [name, (row) => row[name]]))),
  ],
});
