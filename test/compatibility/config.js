// What a release's recording and today's tests both run. Recordings hold these agents' fingerprints and scripts, so
// an agent here is never edited: add another.
import { z } from 'zod';

export const SECRET_KEY = 'not a secret: only the compatibility tests use this key';

export const POLICY = `rules:
  - { id: all, decision: allow }
caps:
  - { id: daily-payments, tools: [pay], calls: 10, amount: 1000 }
categories:
  refund:
    approval: { approvers: 2 }
`;

const Input = z.object({
  ref: z.string(),
  amount: z.number().default(10),
  pin: z.string().optional(),
  losesAnswer: z.boolean().optional(),
});

/** A task's input is its script: one decision for each step, and for each reply of a person. */
function decide({ input, steps, messages }) {
  const replies = messages.filter(({ id, error }) => id === undefined && error === undefined);
  const mail = messages.filter(({ id }) => id !== undefined).map(({ message }) => message);
  return input[steps.length + replies.length] ?? { done: { mail } };
}

/** `effects` is the system of record. It deduplicates nothing, so a call that is sent twice is there twice. */
export function configOf({ defineAgent, defineConfig, defineTool, teamTools }, effects) {
  const write = (name, effect, more) =>
    defineTool({
      name,
      effect,
      input: Input,
      secrets: ['pin'],
      resource: ({ ref }) => ref,
      amount: ({ amount }) => amount,
      facts: () => ({ status: 'open' }),
      preview: ({ amount }) => ({ after: amount }),
      run({ ref, pin, losesAnswer }, { operationId }) {
        effects.push({ action: name, ref, pin, operationId });
        if (losesAnswer) throw new Error('The connection closed before the answer came.');
        return { ref };
      },
      verify: (_input, { operationId }) => effects.some((made) => made.operationId === operationId),
      ...more,
    });
  const compensate = {
    run: (_input, { operationId, output }) => void effects.push({ action: 'undo', ref: output.ref, operationId }),
  };
  const tools = [
    defineTool({ name: 'look', effect: 'read', input: Input, run: () => ({ status: 'open' }) }),
    write('note', 'draft', { compensate }),
    write('move', 'reversible', { compensate }),
    write('pay', 'irreversible'),
    write('refund', 'irreversible'),
    teamTools.delegate({ agents: ['clerk'] }),
    teamTools.waitForTasks(),
    teamTools.sendMessage(),
    teamTools.waitForMessage(),
  ];
  const useCases = ['live', 'drafting', 'trial'];
  const clerk = defineAgent({ identity: 'clerk', version: '1', owner: 'owner', useCases, tools, decide });
  return defineConfig({ environment: 'development', agents: [clerk] });
}

/** One agent of each other kind. They are registered for their fingerprints, and never run. */
function otherAgents({ defineAgent, defineOutsideAgent, defineTool, httpTool, teamTools }) {
  const never = () => {
    throw new Error('This agent is only there to be registered.');
  };
  const common = { version: '1', owner: 'owner' };
  const search = defineTool({
    name: 'search',
    effect: 'read',
    input: z.strictObject({
      words: z.array(z.string().min(1)).max(5).describe('What to look for.'),
      order: z.enum(['newest', 'oldest']).default('newest'),
      page: z.int().positive().nullable(),
    }),
    run: never,
  });
  const hold = httpTool({
    baseUrl: 'https://shop.example',
    name: 'hold_order',
    effect: 'irreversible',
    category: 'holds',
    input: z.object({ orderId: z.string(), reason: z.string() }),
    method: 'POST',
    path: '/orders/{orderId}/holds',
  });
  const team = [
    teamTools.delegate({ agents: ['model', 'http@1'] }),
    teamTools.waitForTasks(),
    teamTools.listTasks(),
    teamTools.sendMessage(),
    teamTools.waitForMessage(),
  ];
  return [
    defineAgent({
      ...common,
      identity: 'model',
      model: { specificationVersion: 'v3', provider: 'stand-in', modelId: 'small', doGenerate: never },
      modelSettings: { temperature: 0.2, maxOutputTokens: 500 },
      instructions: 'Answer from the search results.',
      tools: [search],
    }),
    defineOutsideAgent({ ...common, identity: 'outside', tools: [search] }),
    defineAgent({ ...common, identity: 'http', tools: [hold], decide: never }),
    defineAgent({ ...common, identity: 'team', tools: team, decide: never }),
  ];
}

/** The fingerprints under which this library registers the other agents in an empty store. */
export async function otherFingerprints(palier, settings) {
  const config = { environment: 'production', agents: otherAgents(palier) };
  const worker = await palier.createWorker({ ...settings, config, sweepMs: false });
  await worker.stop();
  const client = await palier.createClient(settings);
  try {
    const { items } = await client.agents.list();
    return Object.fromEntries(items.map(({ agent, fingerprint }) => [agent, fingerprint]));
  } finally {
    await client.close();
  }
}
