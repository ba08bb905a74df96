import { randomBytes } from 'node:crypto';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { z } from 'zod';
import { type Config, defineConfig } from '../../config/config.ts';
import { loadConfig } from '../../config/load.ts';
import { createLogger, type Logger } from '../../config/log.ts';
import type { Tool } from '../../config/tool.ts';
import type { Approval } from '../../domain/approvals.ts';
import { PalierError, validate } from '../../domain/errors.ts';
import { AddGrant } from '../../domain/grants.ts';
import { type Api, buildApi } from '../../domain/routes.ts';
import type { StartTask, Task } from '../../domain/tasks.ts';
import { wholeTree, withAllPages } from '../../domain/whole-task.ts';
import { DurationMs, Subject, type TaskStatus, type Tier } from '../../domain/words.ts';
import { addGrant } from '../../ledger/grants/grants.ts';
import { changeRights } from '../../ledger/rights/transaction.ts';
import type { Caller } from '../../service/caller.ts';
import { type ApiService, openService } from '../../service/service.ts';
import { Runs } from './runs.ts';
import { driveRuns, serve, type TestWorker } from './worker.ts';

// `palier/testing`: the real gateway, policy and ledger in a test's own process, with no Temporal and no port.

export interface TestOptions {
  /** Where the clock starts, for rules on the time of day. Default: now. */
  now?: Date | string;
  /** Default: errors go to standard error. */
  log?: Logger;
}

export interface Vote {
  /** Default: `approver`. */
  by?: string;
  reason?: string;
}

/** A task, or its ID. */
type Which = string | { id: string };

/** Each method that changes something returns once every task has ended, or waits for a person or another task, or has paused for long. */
export interface TestPalier {
  /** The whole API, as the admin `starter`. Call `settle` after changing something through it. */
  client: Api;
  /** The same as another person, who is an admin too. */
  as(subject: string): Api;
  /** The routes of an outside agent, under a new key of its own. */
  asAgent(agent: string): Promise<Api['outside']>;
  /** Gives tiers by category, with no evidence and in any environment. */
  grant(
    agent: string,
    tiers: Record<string, Tier>,
    terms?: Pick<z.input<typeof AddGrant>, 'useCase' | 'maxAmount' | 'expiresAt'>,
  ): Promise<void>;
  run(request: z.input<typeof StartTask>): Promise<Task>;
  show(task: Which): Promise<Task>;
  /** The oldest pending approval of a task or of a descendant. */
  approval(task: Which): Promise<Approval>;
  /** Approves that. `input` holds the fields to change. */
  approve(task: Which, vote?: Vote & { input?: Record<string, unknown> }): Promise<Task>;
  reject(task: Which, vote?: Vote): Promise<Task>;
  reply(task: Which, message: string): Promise<Task>;
  /** The next `run` of this tool takes effect, and Palier is not told. */
  loseAnswer(tool: string): void;
  /** The next `run` of this tool never takes place, and Palier is not told that either. */
  loseRequest(tool: string): void;
  moveClock(ms: number): Promise<void>;
  settle(): Promise<void>;
  /** Removes the store. */
  close(): Promise<void>;
}

/** How far one call moves the clock for tasks that are pausing before another try. */
const HORIZON_MS = 10 * 60_000;
const SETTLE_MS = 20;
const NEEDS_NOBODY: TaskStatus[] = ['running', 'blocked', 'completed', 'shadowed', 'failed', 'cancelled'];

type Losses = Map<string, ('answer' | 'request')[]>;

function lossy(tool: Tool, losses: Losses, closing: AbortSignal): Tool {
  if (tool.builtIn) return tool;
  losses.set(tool.name, losses.get(tool.name) ?? []);
  return {
    ...tool,
    async run(input, context) {
      // A write that begins after its worker was told to stop would be waited for.
      closing.throwIfAborted();
      const lost = losses.get(tool.name)?.shift();
      if (!lost) return tool.run(input, context);
      if (lost === 'answer') await Promise.allSettled([(async () => tool.run(input, context))()]);
      throw new Error(`The test has lost this call's ${lost}.`);
    },
  };
}

interface Parts {
  service: ApiService;
  worker: TestWorker;
  clock: { aheadMs: number };
  losses: Losses;
  closing: AbortSignal;
}

/** Skips the pauses between tries, which would otherwise be waited out. It never skips to a deadline. */
async function settle({ service: { ledger }, worker, clock, closing }: Parts): Promise<void> {
  const retrying = ledger.store.db
    .selectFrom('tasks')
    .select('wakeAt')
    .where('retryAt', 'is not', null)
    .where('wakeAt', 'is not', null)
    .where('status', 'in', NEEDS_NOBODY);
  for (let skippedMs = 0; ; ) {
    await worker.idle();
    closing.throwIfAborted();
    const next = await retrying.orderBy('wakeAt').executeTakeFirst();
    const pauseMs = Math.max(1, Number(next?.wakeAt) - ledger.now());
    skippedMs += pauseMs;
    if (!next || skippedMs > HORIZON_MS) return;
    clock.aheadMs += pauseMs;
  }
}

function methodsOf(parts: Parts): Omit<TestPalier, 'close'> {
  const { service, clock, losses, closing } = parts;
  const apiOf = (caller: Caller): Api =>
    buildApi(async (route, id, request) => {
      closing.throwIfAborted();
      return service.answer({ caller, route, id, request });
    });
  const as = (name: string): Api => {
    const caller = {
      subject: validate(Subject, name, 'subject'),
      keyId: null,
      roles: ['admin'],
      identities: undefined,
    } as const;
    return apiOf(caller);
  };
  const client = as('starter');
  async function asAgent(agent: string): Promise<Api['outside']> {
    const { key } = await client.outside.key({ agent, subject: 'starter' });
    const caller = await service.authenticate(key);
    // An agent awaits its call, so nobody else could skip the pauses in it.
    return buildApi(async (route, id, request) => {
      closing.throwIfAborted();
      const answer = service.answer({ caller, route, id, request });
      const ended = answer.then(
        () => true,
        () => true,
      );
      while (!(await Promise.race([ended, sleep(SETTLE_MS)]))) await Promise.race([ended, settle(parts)]);
      return answer;
    }).outside;
  }
  const idOf = (task: Which): string => (typeof task === 'string' ? task : task.id);
  const show = async (task: Which): Promise<Task> =>
    withAllPages(await client.tasks.show(idOf(task)), (range) => client.tasks.show(idOf(task), range));
  const settled = (task: Which): Promise<Task> => settle(parts).then(() => show(task));

  async function approval(task: Which): Promise<Approval> {
    const tree = await wholeTree(client, idOf(task));
    const pending = await Promise.all(
      tree.map(({ id: taskId }) => client.approvals.list({ taskId, status: 'pending' })),
    );
    const [oldest] = pending.flatMap(({ items }) => items).sort((a, b) => a.createdAt.localeCompare(b.createdAt));
    if (oldest) return oldest;
    const { id, status, steps } = await show(task);
    const last = steps.at(-1);
    const why = last ? `, and its last step, ${last.call}, is ${last.status}. ${last.error?.message ?? ''}` : '.';
    throw new PalierError('not_found', `No approval is pending. The task ${id} is ${status}${why}`.trim());
  }

  const vote =
    (verb: 'approve' | 'reject') =>
    async (task: Which, { by = 'approver', ...fields }: Vote = {}): Promise<Task> => {
      const { id, digest } = await approval(task);
      await as(by).approvals[verb](id, { digest, ...fields });
      return settled(task);
    };
  const lose =
    (what: 'answer' | 'request') =>
    (tool: string): void => {
      if (!losses.get(tool)?.push(what))
        throw new PalierError(
          'unknown_tool',
          `No agent has a tool ${tool}. There are: ${[...losses.keys()].join(', ')}.`,
        );
    };

  return {
    ...{ client, as, asAgent, show, approval, approve: vote('approve'), reject: vote('reject') },
    ...{ loseAnswer: lose('answer'), loseRequest: lose('request'), settle: () => settle(parts) },
    run: async (request) => settled(await client.tasks.start(request)),
    reply: async (task, message) => settled(await client.tasks.reply(idOf(task), { message })),
    async grant(agent, tiers, terms) {
      for (const [category, tier] of Object.entries(tiers)) {
        const request = validate(AddGrant, { agent, category, tier, ...terms }, 'The grant is invalid');
        const grounds = { evidence: null, override: 'A test' };
        await changeRights(service.ledger, { subject: 'owner', keyId: null }, (change) =>
          addGrant(change, request, grounds),
        );
      }
    },
    async moveClock(ms) {
      clock.aheadMs += validate(DurationMs, ms, 'The time to move the clock by');
      await settle(parts);
    },
  };
}

/** `config` is a config, or the path of its file. Default: the `palier.config` of the current folder. */
export async function createTestPalier(config?: Config | string, options: TestOptions = {}): Promise<TestPalier> {
  const given = typeof config === 'object' ? defineConfig(config) : await loadConfig(config);
  const losses: Losses = new Map();
  const closing = new AbortController();
  const agents = given.agents.map((agent) => ({
    ...agent,
    tools: agent.tools.map((tool) => lossy(tool, losses, closing.signal)),
  }));
  const clock = { aheadMs: options.now === undefined ? 0 : new Date(options.now).getTime() - Date.now() };
  if (Number.isNaN(clock.aheadMs)) throw new PalierError('invalid_config', `now: ${options.now} is no time.`);
  const now = (): number => Date.now() + clock.aheadMs;
  const { log = createLogger('error') } = options;
  const runs = new Runs(now);

  const dir = await mkdtemp(join(tmpdir(), 'palier-test-'));
  let service: ApiService | undefined;
  let worker: TestWorker | undefined;
  async function close(): Promise<void> {
    closing.abort(new PalierError('unavailable', 'This test Palier has been closed.'));
    await worker?.stop();
    await service?.close();
    await rm(dir, { recursive: true, force: true });
  }
  try {
    const settings = { databaseUrl: `sqlite:${join(dir, 'palier.db')}`, secretKey: randomBytes(32).toString('hex') };
    service = await openService({ ...settings, log, now }, runs.client);
    worker = driveRuns(runs, await serve(service.ledger, { ...given, agents }, log));
    return { ...methodsOf({ service, worker, clock, losses, closing: closing.signal }), close };
  } catch (error) {
    await close();
    throw error;
  }
}
