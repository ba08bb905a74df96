import { fileURLToPath } from 'node:url';
import type { Task } from '../../../domain/tasks.ts';
import { grantAll } from '../agents/rights.ts';
import { TOOLS } from '../kinds.ts';
import { readPalier } from '../observe.ts';
import type { Played, Script } from '../play.ts';
import { seeded } from '../random.ts';
import type { Diary } from '../round.ts';
import type { Site } from '../stack/site.ts';
import { startStack } from '../stack/stack.ts';
import type { StoreKind } from '../stack/store.ts';
import { TARGET_URL_VARIABLE } from '../target/caller.ts';
import { serveJson } from '../target/http.ts';
import { Target } from '../target/target.ts';
import { allPages } from '../waiting.ts';
import type { TeamEvidence } from './audit.ts';
import { TeamModel } from './model.ts';
import { TeamRound, type TeamScenario, type Theatre } from './round.ts';

const CONFIG = fileURLToPath(new URL('./config.js', import.meta.url));

async function readTeams({ api, model, roles, planIds }: Theatre): Promise<TeamEvidence> {
  const tasks: Task[] = [];
  for (const id of planIds) tasks.push(...(await allPages((paging) => api.tasks.tree(id, paging))));
  return {
    roles,
    sightings: model.sightings,
    tasks,
    mail: await allPages(api.messages.list),
    alerts: await allPages(api.alerts.list),
    agents: await allPages(api.agents.list),
  };
}

/** Plays the team scenarios on a stack of their own, whose agents have the team tools. Nobody needs a person. */
export async function playTeams(
  site: Site,
  script: Script,
  scenarios: readonly TeamScenario[],
  store: StoreKind,
): Promise<Played> {
  const [target, model] = [new Target(), new TeamModel()];
  const { url, close } = await serveJson({ ...target.routes, ...model.routes });
  site.onClose(close);
  const { api, workers } = await startStack(site, { store, config: CONFIG, workerEnv: { [TARGET_URL_VARIABLE]: url } });
  await api.policy.apply({ source: 'rules: [{ id: everything, decision: allow }]' });
  await grantAll(api, () => 'auto');

  const diary: Diary = { expectations: [], quotas: [], killSwitches: [], injections: [], notes: [] };
  const theatre: Theatre = { site, api, workers, target, model, diary, roles: [], planIds: [] };
  for (const { name, run } of scenarios) {
    for (let number = 1; number <= script.rounds; number++) {
      const startedAt = Date.now();
      site.log(`${name}, round ${number}`);
      await workers.ensure(2);
      const random = seeded(`${script.seed} ${name} ${number}`);
      await run(new TeamRound(theatre, { scenario: name, number, size: script.tasks, random }));
      script.onProgress(`${name}, round ${number}: ${((Date.now() - startedAt) / 1000).toFixed(1)} s`);
    }
  }

  const { notes, ...done } = diary;
  const { effects, requests } = target;
  const teams = await readTeams(theatre);
  return {
    evidence: { ...done, ...(await readPalier(api)), teams, tools: TOOLS, effects, requests },
    scenarios: scenarios.map(({ name }) => ({ name, isFaultless: false })),
    notes,
  };
}
