import { randomUUID } from 'node:crypto';
import { Connection, Client as TemporalClient } from '@temporalio/client';
import { createLogger } from '../../config/log.ts';
import { upkeepNameOf } from '../../domain/ids.ts';
import { buildApi } from '../../domain/routes.ts';
import { createWorker } from '../../index.ts';
import { deliverOutbox } from '../../ledger/outbox/outbox.ts';
import { openService } from '../../service/service.ts';
import { freshDatabase, SECRET_KEY } from './databases.ts';
import { until } from './until.ts';
import { TIERS } from './world.ts';

export const ALLOW_ALL = 'rules:\n  - { id: all, decision: allow }\n';

/** Rejects with this code. */
export const refused = (promise, code) => expect(promise).rejects.toMatchObject({ code });

export function taskHandle(rig, id, scripted) {
  const show = () => rig.admin.tasks.show(id);
  const workflow = rig.workflow(id);
  const reaches = (isThere) => {
    let [polls, seen] = [0, ''];
    return until(
      async () => {
        // Showing a task costs more than running a step of it, so that is mostly left until its row has changed.
        const row = JSON.stringify(await rig.db.selectFrom('tasks').selectAll().where('id', '=', id).execute());
        if (row === seen && ++polls % 5 !== 0) return false;
        seen = row;
        // A child does not exist until it has been delegated.
        const task = await show().catch((error) => (error.code === 'not_found' ? undefined : Promise.reject(error)));
        return task && isThere(task) && task;
      },
      async () => `${isThere}\n${JSON.stringify(await show(), null, 1)}\n${rig.logs.slice(-5).join('')}`,
    );
  };
  return {
    id,
    ...scripted,
    show,
    reaches,
    is: (status) => reaches((task) => task.status === status),
    ends: () => reaches((task) => ['completed', 'shadowed', 'failed', 'cancelled'].includes(task.status)),
    approval: (other) =>
      until(
        async () =>
          (await rig.admin.approvals.list({ taskId: id, status: 'pending' })).items.find(
            (item) => item.id !== other?.id,
          ),
        async () => `an approval\n${JSON.stringify(await show(), null, 1)}`,
      ),
    called: (name) => scripted.calls.filter((call) => call.name === name),
    journal: async (type) => (await rig.admin.journal.show({ taskId: id, type, limit: 1000 })).items,
    workflow,
    /** Has Temporal lose the workflow, as it does when its retention ends. */
    async forget() {
      await rig.temporal.workflowService.deleteWorkflowExecution({
        namespace: 'default',
        workflowExecution: { workflowId: id },
      });
      await until(() =>
        workflow.describe().then(
          () => false,
          () => true,
        ),
      );
    },
    /** Rewinds the workflow to its very first task. Temporal then delivers every later signal again. */
    async reset() {
      const { events } = await workflow.fetchHistory();
      await rig.temporal.workflowService.resetWorkflowExecution({
        namespace: 'default',
        workflowExecution: { workflowId: id },
        workflowTaskFinishEventId: events.find((event) => event.workflowTaskCompletedEventAttributes).eventId,
        requestId: randomUUID(),
        reason: 'test',
      });
    },
  };
}

/**
 * A store, a worker and clients, for one test file. Each of the agents' use cases that is named after a tier has that
 * tier in every category. `engine` is what drives the tasks.
 */
export function buildRig(world, options, engine) {
  const { agents = () => [world.agent()], policy = ALLOW_ALL, environment = 'development' } = options;
  const logs = [];
  const clock = { aheadMs: 0 };
  const now = () => engine.now() + clock.aheadMs;
  const rig: any = { logs, clock, now, workflow: engine.workflow };
  let database;
  let worker;

  rig.setClock = (time) => {
    clock.aheadMs = time - engine.now();
  };
  rig.startWorker = async (config = rig.config, more = {}) => {
    worker = await engine.startWorker(config, more);
  };
  rig.stopWorker = async () => {
    await worker?.stop();
    worker = undefined;
  };

  rig.clientFor = (key) =>
    buildApi(async (route, id, request) =>
      rig.service.answer({ caller: await rig.service.authenticate(key), route, id, request }),
    );

  /** A client that acts as a person with a key of their own. */
  rig.person = async (subject, roles, fields = {}) => {
    const { id, key } = await rig.admin.keys.create({ subject, roles, ...fields });
    return { ...rig.clientFor(key), keyId: id, key };
  };

  rig.grantTiers = async (agent) => {
    const categories = new Set(
      agent.tools.filter((tool) => tool.effect !== 'read').map((tool) => tool.category ?? tool.name),
    );
    for (const tier of TIERS.slice(1).filter((name) => agent.useCases?.includes(name))) {
      for (const category of categories) {
        await rig.admin.grants.add({
          agent: `${agent.identity}@${agent.version}`,
          useCase: tier,
          category,
          tier,
          override: 'test',
          keepTier: true,
        });
      }
    }
  };

  rig.start = async (
    script,
    { hooks = {}, tier = 'auto', by = rig.starter, id = `t-${randomUUID()}`, ...request } = {},
  ) => {
    const scripted = world.enter(id, script, hooks);
    await by.tasks.start({ id, agent: 'clerk', objective: 'Do the work', useCase: tier, ...request });
    return taskHandle(rig, id, scripted);
  };

  rig.approve = (approval, fields = {}, by = rig.approver) =>
    by.approvals.approve(approval.id, { digest: approval.digest, ...fields });
  /** Moves the clock on to when no request of the operation can land any more, and says that none did. */
  rig.neverLanded = async (id, fields = {}) => {
    rig.setClock(Math.max(now(), Date.parse((await rig.admin.operations.show(id)).canLandUntil)));
    return rig.admin.operations.resolve(id, { outcome: 'did_not_happen', ...fields });
  };
  rig.usePolicy = (source) => rig.admin.policy.apply({ source });

  beforeAll(async () => {
    database = await (options.database ?? freshDatabase)();
    const address = process.env.TEST_TEMPORAL_ADDRESS;
    const log = createLogger('info', { write: (line) => logs.push(line) });
    rig.settings = {
      databaseUrl: database.url,
      secretKey: SECRET_KEY,
      temporal: { address, namespace: options.namespace },
      log,
      now,
    };
    rig.config = { environment, agents: agents() };
    rig.service = await openService(rig.settings);
    rig.db = rig.service.ledger.store.db;
    await engine.open();
    const caller = { subject: 'root', keyId: null, roles: ['admin'] };
    rig.admin = buildApi((route, id, request) => rig.service.answer({ caller, route, id, request }));

    await rig.usePolicy(policy);
    await rig.startWorker();
    rig.starter = await rig.person('requester', ['starter']);
    rig.approver = await rig.person('approver', ['approver']);
    for (const agent of rig.config.agents) await rig.grantTiers(agent);
  });

  afterEach(async () => {
    await rig.usePolicy(policy);
    if (!worker) await rig.startWorker();
  });

  afterAll(async () => {
    await rig.stopWorker();
    await engine.close();
    await rig.service.close();
    await database.remove();
  });

  return rig;
}

/** The rig on the run's Temporal server. Options beyond the rig's own go to the worker. */
export function useRig(world, options = {}) {
  const {
    agents: _agents,
    policy: _policy,
    environment: _environment,
    database: _database,
    namespace,
    ...tuning
  } = options;
  let hasSchedules = false;
  let redelivery;
  let redelivering = Promise.resolve();

  const rig = buildRig(world, options, {
    now: Date.now,
    async open() {
      const connection = await Connection.connect({ address: rig.settings.temporal.address });
      rig.temporal = new TemporalClient({ connection, namespace });
      if (namespace) {
        const workflowExecutionRetentionPeriod = { seconds: 86_400 };
        await connection.workflowService.registerNamespace({ namespace, workflowExecutionRetentionPeriod });
        await until(() =>
          rig.temporal.workflow
            .getHandle('none')
            .describe()
            .catch(({ name }) => name === 'WorkflowNotFoundError'),
        );
      }
      // A busy Temporal can miss a delivery's deadline. Where the whole sweep does not run, this chore of it still has to.
      const redeliver = () => {
        redelivering = redelivering.then(() => deliverOutbox(rig.service, { from: 0, to: rig.now() - 5000 }, 100));
      };
      if (!tuning.sweepMs) redelivery = setInterval(redeliver, 1000);
    },
    workflow: (id) => rig.temporal.workflow.getHandle(id),
    async startWorker(config, more) {
      hasSchedules ||= Boolean({ ...tuning, ...more }.sweepMs);
      const worker = await createWorker({ sweepMs: false, drainMs: 1000, ...tuning, ...rig.settings, ...more, config });
      void worker.run();
      return worker;
    },
    async close() {
      clearInterval(redelivery);
      await redelivering;
      if (hasSchedules) await rig.temporal.schedule.getHandle(upkeepNameOf(rig.service.ledger.storeId)).delete();
      await rig.temporal.connection.close();
    },
  });
  return rig;
}

export const statuses = (task) => task.steps.map((step) => step.status);
