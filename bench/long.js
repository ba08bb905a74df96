// One task of many steps, each with a result of its own of 20 KB, and the size of its histories in Temporal.
import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { Client, Connection } from '@temporalio/client';
import { z } from 'zod';
import { defineAgent, defineTool } from '../dist/index.js';
import { benchmark, completed } from './stage.js';

const RESULT_BYTES = 20 * 1024;
/** Temporal's defaults, at which it terminates a workflow. */
const LIMIT = { events: 51_200, bytes: 50 * 2 ** 20 };
const ID = 'long';

const read = defineTool({
  name: 'read',
  input: z.object({ page: z.int() }),
  effect: 'read',
  quick: true,
  run: () => ({ text: randomBytes(RESULT_BYTES / 2).toString('hex') }),
});

const agent = (count) =>
  defineAgent({
    identity: 'reader',
    version: '1',
    owner: 'admin',
    tools: [read],
    limits: { maxSteps: count },
    quick: true,
    decide({ steps }) {
      if (steps.length > 0 && steps.at(-1).output?.text.length !== RESULT_BYTES) return { fail: 'result_missing' };
      return steps.length < count ? { call: 'read', input: { page: steps.length } } : { done: 'Read it all' };
    },
  });

/** Follows the workflow from its last run back to its first. */
async function runsOf(address) {
  const connection = await Connection.connect({ address });
  try {
    const client = new Client({ connection });
    await client.workflow.getHandle(ID).result();
    const runs = [];
    let runId;
    do {
      const handle = client.workflow.getHandle(ID, runId);
      const { historyLength, historySize } = await handle.describe();
      runs.push({ events: historyLength, bytes: historySize });
      runId = (await handle.fetchHistory()).events[0].workflowExecutionStartedEventAttributes.continuedExecutionRunId;
    } while (runId);
    return runs;
  } finally {
    await connection.close();
  }
}

async function measure(stage) {
  await stage.api.tasks.start({ id: ID, agent: 'reader', objective: 'Read every page' });
  // `tasks.wait` would show a thousand steps at each look.
  const look = () => stage.api.tasks.show(ID, { maxSteps: 0 });
  while ((await look()).status === 'running') await sleep(500, undefined, { signal: stage.signal });
  const { stepCount, createdAt, updatedAt } = await completed(stage, ID);

  const runs = await runsOf(stage.temporalAddress);
  const most = (measure) => Math.max(...runs.map((run) => run[measure]));
  return {
    steps: stepCount,
    resultBytes: RESULT_BYTES,
    timeMs: Date.parse(updatedAt) - Date.parse(createdAt),
    runs: runs.length,
    largestHistory: { events: most('events'), bytes: most('bytes') },
    limit: LIMIT,
  };
}

await benchmark({
  option: { name: 'steps', fallback: 5000, max: 100_000 },
  agent,
  measure,
  describe: ({ steps, timeMs, runs, largestHistory: { events, bytes } }) => [
    `${steps} steps with results of 20 KB took ${(timeMs / 1000).toFixed(1)} s, in ${runs} runs of the workflow.`,
    `The largest history has ${events} events, of ${LIMIT.events} allowed, and ${bytes} bytes, of ${LIMIT.bytes}.`,
  ],
});
