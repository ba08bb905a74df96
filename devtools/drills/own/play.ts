import { randomBytes } from 'node:crypto';
import type { Operation } from '../../../domain/operations.ts';
import { grantAll } from '../agents/rights.ts';
import type { Expectation, Hit, Injection } from '../audit/evidence.ts';
import { KILL } from '../audit/timing.ts';
import { readPalier, unfinished } from '../observe.ts';
import { startPeople } from '../people.ts';
import type { Played, Script } from '../play.ts';
import { type Random, seeded } from '../random.ts';
import type { Site } from '../stack/site.ts';
import { type Stack, startStack } from '../stack/stack.ts';
import type { StoreKind } from '../stack/store.ts';
import { allPages, fewAtOnce } from '../waiting.ts';
import { countedEffects, hasHappened } from './count.ts';
import type { Team } from './team.ts';

const SCENARIO = 'kill-own-worker';

/** The API says which writes are in flight, and Temporal which worker has each: its identity starts with its PID. */
async function workerOf({ temporal }: Stack, { taskId }: Operation): Promise<number> {
  const { raw } = await temporal.client.workflow.getHandle(taskId).describe();
  return Number.parseInt(raw.pendingActivities?.[0]?.lastWorkerIdentity ?? '', 10);
}

/** Kills a worker that has a write in flight, if one has. A write counts as hit if its result is then unrecorded. */
async function strike(stack: Stack, team: Team, random: Random): Promise<Injection | undefined> {
  const listSending = async () => (await stack.api.operations.list({ status: 'sending' })).items;
  const sending = await listSending();
  if (sending.length === 0) return undefined;
  const pid = await workerOf(stack, random.pick(sending));
  if (!stack.workers.pids.includes(pid)) return undefined;

  const at = Date.now();
  await stack.workers.end(pid, 'SIGKILL').exited;
  const until = Date.now();
  const hits: Hit[] = [];
  for (const operation of await listSending()) {
    const { id, taskId, tool, kind: action } = operation;
    const kind = team.tools[tool]?.[action];
    if (kind && (await workerOf(stack, operation)) === pid)
      hits.push({ taskId, operationId: id, point: `${action}:in-flight`, kind });
  }
  return { scenario: SCENARIO, fault: KILL, at, until, disturbs: { pid }, hits };
}

/** Kills workers until one kill has hit a write or the tasks have finished. */
async function aim(site: Site, stack: Stack, team: Team, ids: string[], random: Random, started: Promise<void>) {
  const injections: Injection[] = [];
  let [haveStarted, lookAt] = [false, 0];
  const isOver = async (): Promise<boolean> => {
    const injection = await strike(stack, team, random);
    if (injection) {
      injections.push(injection);
      if (injection.hits.length > 0) return true;
      await stack.workers.ensure(2);
    }
    if (!haveStarted || Date.now() < lookAt) return false;
    lookAt = Date.now() + 250;
    return (await unfinished(stack.api, ids)).length === 0;
  };
  const noteStart = async (): Promise<void> => {
    await started;
    haveStarted = true;
  };
  await Promise.all([noteStart(), site.clock.until(isOver, { everyMs: 5 })]);
  return injections;
}

/** Kills workers under a team's own agents, on a stack of the drill's own. */
export async function playOwn(site: Site, script: Script, team: Team, store: StoreKind): Promise<Played> {
  const stack = await startStack(site, { store, config: team.configPath });
  const { api } = stack;
  await grantAll(api, () => 'approval');
  startPeople(stack, site, {
    tools: team.tools,
    async look(operation) {
      const ofTask = await allPages((paging) => api.operations.list({ ...paging, taskId: operation.taskId }));
      return (await hasHappened(team, operation, ofTask)) ? {} : 'nothing';
    },
  });

  // Operation IDs derive from task IDs, and staging systems remember those of earlier drills.
  const prefix = `drill-${randomBytes(4).toString('hex')}`;
  const expectations: Expectation[] = [];
  const injections: Injection[] = [];
  for (let round = 1; round <= script.rounds; round++) {
    await stack.workers.ensure(2);
    const ids = Array.from({ length: script.tasks }, (_, index) => `${prefix}-${round}-${index + 1}`);
    const started = fewAtOnce([...ids.entries()], ([index, id]) => api.tasks.start(team.taskFor(id, index)));
    injections.push(...(await aim(site, stack, team, ids, seeded(`${script.seed} ${round}`), started)));

    const open = await site.clock.untilNoneLeft(() => unfinished(api, ids), 250);
    for (const taskId of ids) {
      const isOverdue = open.includes(taskId);
      expectations.push({ taskId, scenario: SCENARIO, ends: ['completed', 'failed'], writes: 'perhaps', isOverdue });
    }
    script.onProgress(`${SCENARIO}, round ${round}`);
  }

  const { tasks, palier } = await readPalier(api);
  const effects = await countedEffects(team, palier.operations);
  const failed = tasks.filter(({ status }) => status === 'failed').length;
  return {
    evidence: { tools: team.tools, expectations, quotas: [], killSwitches: [], injections, effects, tasks, palier },
    scenarios: [{ name: SCENARIO, isFaultless: false }],
    notes: failed > 0 ? [{ scenario: SCENARIO, note: `${failed} of ${tasks.length} tasks ended as failed.` }] : [],
  };
}
