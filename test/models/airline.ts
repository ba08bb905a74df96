import { existsSync, readFileSync } from 'node:fs';
import { z } from 'zod';
import { outputOf } from '../../devtools/replay/playback.ts';
import { defineAgent, defineTool, NothingHappened } from '../../index.ts';
import { recorded } from '../support/recorded-runs.ts';
import { calls, resultsIn, use } from './stand-in.ts';

export const isRecorded = existsSync(recorded('airline.gpt-4o.jsonl'));
if (!isRecorded) process.stderr.write('The recorded airline runs are skipped: RECORDED_RUNS does not hold them.\n');

const read = (name) => readFileSync(recorded(name), 'utf8');
const playing = new Map();

/** The first few runs, or as many as AIRLINE_RUNS says. */
export function airlineRuns() {
  const lines = read('airline.gpt-4o.jsonl').trim().split('\n');
  return lines.slice(0, Number(process.env.AIRLINE_RUNS ?? 3)).map((line) => JSON.parse(line));
}

export function airlineAgent(identity, model) {
  const tools = JSON.parse(read('airline.tools.json')).map(({ name, description, parameters, write }) =>
    defineTool({
      name,
      description,
      input: z.fromJSONSchema(parameters),
      effect: write ? 'irreversible' : 'read',
      run(input, { task }) {
        const { run, ran } = playing.get(task.id);
        const { result, error } = run.steps[ran.push({ tool: name, args: input }) - 1];
        if (error) throw new NothingHappened('recorded_error', result);
        return outputOf(result);
      },
    }),
  );
  // The recorded model repeats itself at times, and the point here is to get through every call.
  const limits = { maxRepeats: 100, maxSteps: 100 };
  const instructions = 'Help the customers of an airline.';
  return defineAgent({
    identity,
    version: '1',
    owner: 'lead',
    useCases: ['approval'],
    model,
    instructions,
    tools,
    limits,
  });
}

/** Plays one run through a provider, approving each write, and holds what ran and what the model saw to the recording. */
export async function playAirline(rig, start, agent, run) {
  const ran = [];
  const id = `${agent}-${run.task_id}-${run.trial}`;
  playing.set(id, { run, ran });
  const script = ({ results }) => {
    const next = run.steps[results.length];
    return next ? calls(use(next.tool, next.args)) : { text: 'That is all.' };
  };
  const task = await start(agent, script, { id, tier: 'approval' });
  let approvals = 0;
  let shown;
  while (true) {
    shown = await rig.admin.tasks.wait(id);
    if (shown.status === 'running') continue;
    if (shown.status !== 'awaiting_approval') break;
    await rig.approve(await task.approval());
    approvals += 1;
  }

  expect(shown).toMatchObject({ status: 'completed', output: 'That is all.' });
  expect(ran).toEqual(run.steps.map(({ tool, args }) => ({ tool, args })));
  expect(approvals).toBe(run.steps.filter(({ write }) => write).length);
  expect(resultsIn(task.asked.at(-1))).toEqual(
    run.steps.map(({ result, error, write }) =>
      error
        ? { status: 'failed', error: { code: 'recorded_error', message: result } }
        : { status: write ? 'executed' : 'read', output: outputOf(result) },
    ),
  );
  // On a starved machine Temporal may take a silent worker for dead, and an answer that was not yet stored is lost.
  const repeated = task.asked.length - run.steps.length - 1;
  if (repeated !== 0) {
    const { events } = await task.workflow.fetchHistory();
    const takeovers = events.flatMap(({ activityTaskStartedEventAttributes: started }) =>
      started?.lastFailure ? started : [],
    );
    expect(repeated).toBeLessThanOrEqual(takeovers.reduce((sum, { attempt }) => sum + attempt - 1, 0));
  }
  return { runs: 1, calls: ran.length, approvals, requests: task.asked.length };
}
