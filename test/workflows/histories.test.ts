import { readdirSync, readFileSync } from 'node:fs';
import { Worker } from '@temporalio/worker';
import { createLogger } from '../../config/log.ts';
import { WORKFLOW_BUNDLE } from '../../worker/extensions.ts';
import { installRuntime } from '../../worker/runtime.ts';
import * as workflows from '../../workflows/index.ts';

const folder = new URL('../histories/', import.meta.url);
const recorded = readdirSync(folder, { recursive: true })
  .filter((name) => name.endsWith('.json'))
  .map((name) => ({ name, text: readFileSync(new URL(name, folder), 'utf8') }));

async function faultsIn(histories) {
  const each = histories.map(({ name, text }) => ({ workflowId: name, history: JSON.parse(text) }));
  const faults = [];
  for await (const { workflowId, error } of Worker.runReplayHistories(
    { workflowBundle: { codePath: WORKFLOW_BUNDLE } },
    each,
  )) {
    if (error) faults.push(`${workflowId}: ${error.message}`);
  }
  return faults;
}

beforeAll(() => installRuntime(createLogger('silent')));

test('every workflow type has a recorded history', () => {
  const types = recorded.map(
    ({ text }) => JSON.parse(text).events[0].workflowExecutionStartedEventAttributes.workflowType.name,
  );
  expect([...new Set(types)].sort()).toEqual(Object.keys(workflows).sort());
});

test('every recorded history replays, so a deploy strands no waiting task', async () => {
  expect(await faultsIn(recorded)).toEqual([]);
});

test('a history that the code does not produce is found', async () => {
  const { name, text } = recorded.find((history) => history.name.includes('awaiting-approval'));
  expect(await faultsIn([{ name, text: text.replace('"name":"propose"', '"name":"execute"') }])).toEqual([
    expect.stringMatching(/determinis/i),
  ]);
});
