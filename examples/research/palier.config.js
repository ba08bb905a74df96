import { defineAgent, defineConfig, defineTool, NothingHappened, teamTools } from 'palier';
import { z } from 'zod';
import { CORPUS } from './corpus.js';

const searchNotes = defineTool({
  name: 'search_notes',
  description: 'List the IDs of the notes on a topic.',
  effect: 'read',
  input: z.object({ topic: z.string() }),
  run: ({ topic }) => CORPUS.filter((note) => note.topic === topic).map(({ id }) => id),
});

const readNote = defineTool({
  name: 'read_note',
  description: 'Read a note.',
  effect: 'read',
  input: z.object({ id: z.string() }),
  run({ id }) {
    const note = CORPUS.find((known) => known.id === id);
    if (!note) throw new NothingHappened('no_such_note', `There is no note ${id}.`);
    return note;
  },
});

// The agents follow fixed plans, so that the example needs no model.
const common = { version: '1', owner: 'research-lead' };
const failWith = ({ code, message }) => ({ fail: code, detail: message });

const researcher = defineAgent({
  ...common,
  identity: 'researcher',
  tools: [searchNotes, readNote],
  output: z.array(z.object({ id: z.string(), finding: z.string() })),
  // The input is { topic }.
  decide({ input, steps }) {
    if (steps.at(-1)?.error) return failWith(steps.at(-1).error);
    const [search, ...reads] = steps;
    if (!search) return { call: 'search_notes', input: { topic: input?.topic } };
    if (search.output.length === 0) return { fail: 'nothing_found', detail: `No note is about ${input.topic}.` };
    const unread = search.output[reads.length];
    if (unread) return { call: 'read_note', input: { id: unread } };
    return { done: reads.map(({ output: { id, finding } }) => ({ id, finding })) };
  },
});

const synthesiser = defineAgent({
  ...common,
  identity: 'synthesiser',
  tools: [],
  output: z.object({ summary: z.string().min(1), sources: z.array(z.string()) }),
  // It is woken once the researchers have ended, and is handed their results.
  decide({ prerequisites }) {
    const notes = prerequisites.flatMap(({ output }) => output);
    return { done: { summary: notes.map(({ finding }) => finding).join(' '), sources: notes.map(({ id }) => id) } };
  },
});

const lead = defineAgent({
  ...common,
  identity: 'lead',
  tools: [teamTools.delegate({ agents: ['researcher', 'synthesiser'] }), teamTools.waitForTasks()],
  // The input is { topics }. A child runs as soon as it is delegated, so the researchers work side by side.
  decide({ input, steps, children }) {
    if (steps.at(-1)?.error) return failWith(steps.at(-1).error);
    const topics = input?.topics ?? [];
    const team = [
      ...topics.map((topic) => ({ name: topic, agent: 'researcher', objective: `Study ${topic}`, input: { topic } })),
      { name: 'summary', agent: 'synthesiser', objective: 'Sum up the findings', after: topics },
    ];
    if (steps.length < team.length) return { call: 'delegate', input: team[steps.length] };
    if (!steps.at(-1).output.allEnded) return { call: 'wait_for_tasks', input: {} };
    const failed = children.find(({ error }) => error);
    return failed ? failWith(failed.error) : { done: children.at(-1).output };
  },
});

export default defineConfig({
  environment: 'development',
  policy: './policy.yaml',
  agents: [lead, researcher, synthesiser],
});
