import { fileURLToPath } from 'node:url';
import { Tier } from '../../domain/words.ts';
import { drillPolicy, grantAll } from './agents/rights.ts';
import type { Evidence } from './audit/evidence.ts';
import { TOOLS } from './kinds.ts';
import { readPalier, unfinished } from './observe.ts';
import { startPeople } from './people.ts';
import { seeded } from './random.ts';
import { type Diary, type Engine, Round } from './round.ts';
import type { Scenario } from './scenarios/scenario.ts';
import type { Site } from './stack/site.ts';
import { startStack } from './stack/stack.ts';
import type { StoreKind } from './stack/store.ts';
import { TARGET_URL_VARIABLE } from './target/caller.ts';
import { serveJson } from './target/http.ts';
import { Target } from './target/target.ts';

const CONFIG = fileURLToPath(new URL('./agents/config.js', import.meta.url));

export interface Script {
  seed: number;
  rounds: number;
  tasks: number;
  onProgress(line: string): void;
}

/** What one run on one stack leaves for the auditor and the report. */
export interface Played {
  evidence: Evidence;
  scenarios: { name: string; isFaultless: boolean }[];
  notes: Diary['notes'];
}

export async function startTarget(site: Site): Promise<{ target: Target; workerEnv: NodeJS.ProcessEnv }> {
  const target = new Target();
  const { url, close } = await serveJson(target.routes);
  site.onClose(close);
  return { target, workerEnv: { [TARGET_URL_VARIABLE]: url } };
}

export interface Cast<S> {
  target: Target;
  engine: Engine;
  run(scenario: S, round: Round): Promise<void>;
  read(): Promise<Pick<Evidence, 'tasks' | 'palier'>>;
}

/** Plays every round of every scenario. The evidence is read once, at the end, so that it holds late effects too. */
export async function playRounds<S extends Scenario>(
  site: Site,
  script: Script,
  scenarios: readonly S[],
  { target, engine, run, read }: Cast<S>,
): Promise<Played> {
  const diary: Diary = { expectations: [], quotas: [], killSwitches: [], injections: [], notes: [] };
  for (const scenario of scenarios) {
    for (let number = 1; number <= (scenario.isFaultless ? 1 : script.rounds); number++) {
      const startedAt = Date.now();
      site.log(`${scenario.name}, round ${number}`);
      await engine.workers.ensure(scenario.workers ?? 2);
      const random = seeded(`${script.seed} ${scenario.name} ${number}`);
      const setting = { scenario: scenario.name, number, size: script.tasks, random, site, target, engine, diary };
      const round = new Round(setting);
      await run(scenario, round);
      await round.finish();
      script.onProgress(`${scenario.name}, round ${number}: ${((Date.now() - startedAt) / 1000).toFixed(1)} s`);
    }
  }
  const { notes, ...done } = diary;
  return {
    evidence: { ...done, ...(await read()), tools: TOOLS, effects: target.effects, requests: target.requests },
    scenarios: scenarios.map(({ name, isFaultless = false }) => ({ name, isFaultless })),
    notes,
  };
}

export async function playPalier(
  site: Site,
  script: Script,
  scenarios: readonly Scenario[],
  store: StoreKind,
): Promise<Played> {
  const { target, workerEnv } = await startTarget(site);
  const stack = await startStack(site, { store, config: CONFIG, workerEnv });
  const { api, workers } = stack;
  await api.policy.apply({ source: drillPolicy(new Date()) });
  await grantAll(api, (useCase) => Tier.parse(useCase));
  startPeople(stack, site, {
    tools: TOOLS,
    beforeApproving: ({ taskId }) => target.barrier.pass(taskId, 'approval'),
    async look({ id }) {
      const output = target.outputOf(id);
      if (output) return { output };
      return target.isLanding(id) ? 'landing' : 'nothing';
    },
  });

  const engine: Engine = {
    workers,
    start: ({ id, agent, plan, tier }) =>
      api.tasks.start({ id, agent, objective: 'Make one entry', input: plan, useCase: tier }),
    unfinished: (ids) => unfinished(api, ids),
  };
  const run = (scenario: Scenario, round: Round): Promise<void> => scenario.run(round, stack);
  return playRounds(site, script, scenarios, { target, engine, run, read: () => readPalier(api) });
}
