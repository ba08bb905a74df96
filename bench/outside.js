// An outside agent's read over HTTP, one at a time, among sessions of one key of which half wait for an approval.
import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import { createClient, defineOutsideAgent, defineTool } from '../dist/index.js';
import { listen } from '../dist/server/server.js';
import { openService } from '../dist/service/service.js';
import { onSite, percentile } from './site.js';
import { startPalier } from './stage.js';

const input = z.object({ id: z.int() });
const tools = [
  defineTool({ name: 'look', input, effect: 'read', run: (given) => given }),
  defineTool({ name: 'glance', input, effect: 'read', quick: true, run: (given) => given }),
  defineTool({ name: 'pay', input, effect: 'irreversible', run: (given) => given }),
];
/** Long enough for the last call's workflow to have gone to sleep. */
const IDLE_MS = 50;

await onSite({
  options: { sessions: { fallback: 50, max: 1000 }, rounds: { fallback: 4, max: 100 }, store: { fallback: 'sqlite' } },
  async measure(site, { sessions, rounds, store }) {
    const agent = defineOutsideAgent({ identity: 'bench', version: '1', owner: 'admin', tools });
    const { api, settings } = await startPalier(site, agent, { store });
    const service = await openService(settings);
    site.atEnd(service.close);
    const server = await listen(service, { host: '127.0.0.1', port: 0 });
    site.atEnd(server.close);
    await api.grants.add({ agent: 'bench', category: 'pay', tier: 'approval', override: 'A benchmark' });
    const { key } = await api.outside.key({ agent: 'bench', subject: 'runner' });
    const { outside } = await createClient({ url: server.url, apiKey: key });

    let id = 0;
    const times = {};
    async function call(kind, session, tool, expected) {
      site.signal.throwIfAborted();
      await sleep(IDLE_MS);
      const from = performance.now();
      const { status } = await outside.call({ tool, input: { id: ++id }, session: `s${session}`, waitMs: 0 });
      if (status !== expected) throw new Error(`${tool} in the session ${session} is ${status}.`);
      if (kind) times[kind] = [...(times[kind] ?? []), performance.now() - from];
    }
    const all = Array.from({ length: sessions }, (_, at) => at);
    for (const at of all) await call('that opens its session', at, 'look', 'read');
    for (const at of all.filter((each) => each % 2)) await call(undefined, at, 'pay', 'awaiting_approval');
    for (let round = 0; round < rounds; round++) {
      for (const at of all) await call(at % 2 ? 'past an approval' : 'in a free session', at, 'look', 'read');
      for (const at of all) await call('of a quick tool', at, 'glance', 'read');
    }
    const pending = (await api.approvals.list({ status: 'pending', limit: 1000 })).items.length;
    const figuresOf = (ms) => ({
      reads: ms.length,
      p50: Math.round(percentile(ms, 0.5)),
      p95: Math.round(percentile(ms, 0.95)),
    });
    return { sessions, pending, reads: Object.entries(times).map(([kind, ms]) => ({ kind, ...figuresOf(ms) })) };
  },
  describe: ({ sessions, pending, reads }) => [
    `${sessions} sessions on one key, ${pending} of them awaiting approval throughout.`,
    ...reads.map(
      ({ kind, reads: count, p50, p95 }) =>
        `A read ${kind}: median ${p50} ms, 95th percentile ${p95} ms (${count} reads).`,
    ),
  ],
});
