import { setTimeout as sleep } from 'node:timers/promises';
import { PalierError } from '../domain/errors.ts';
import type { Json } from '../domain/json.ts';
import { offeredTools } from '../domain/manifest.ts';
import type { Patience } from '../domain/outside.ts';
import { newKey } from '../ledger/keys/keys.ts';
import { submitCall, taskIdOf } from '../ledger/outside/calls.ts';
import { endSession, withdrawCall } from '../ledger/outside/controls.ts';
import { bindingOf, createAgentKey, listAgentKeys, requireOutside } from '../ledger/outside/keys.ts';
import { type CallProgress, callView, findOwnCall, progressOf } from '../ledger/outside/views.ts';
import { changeRights } from '../ledger/rights/transaction.ts';
import { changeTask } from '../ledger/tasks/transaction.ts';
import type { Handlers, RequestContext } from './caller.ts';

const LONGEST_POLL_PAUSE_MS = 250;

/** Gives a function that follows a call until it ends or patience runs out. All its uses share the one patience. */
function follower(context: RequestContext, { waitMs, timeoutMs }: Patience): (callId: string) => Promise<CallProgress> {
  const startedAt = Date.now();
  let personSince: number | undefined;
  return async (callId) => {
    for (let pauseMs = 1; ; pauseMs = Math.min(pauseMs * 1.25, LONGEST_POLL_PAUSE_MS)) {
      const progress = await progressOf(context.ledger.store.db, callId);
      const now = Date.now();
      if (progress.waitsFor === 'person') personSince ??= now;
      const isTired =
        progress.waitsFor === 'person' ? now >= Number(personSince) + waitMs : now >= startedAt + timeoutMs;
      const isLate = now >= startedAt + Math.max(waitMs, timeoutMs);
      if (progress.waitsFor === 'nothing' || isTired || isLate || context.isAbandoned()) return progress;
      await sleep(pauseMs);
    }
  };
}

async function ownCall({ ledger, caller, id }: RequestContext): Promise<string> {
  return findOwnCall(ledger, (await bindingOf(ledger.store.db, caller)).keyId, id);
}

export const outside: Handlers<'outside'> = {
  async key({ ledger, caller }, request) {
    const key = newKey();
    return { ...(await changeRights(ledger, caller, (change) => createAgentKey(change, request, key))), key };
  },

  keys: ({ ledger, caller }, paging) => listAgentKeys(ledger, caller, paging),

  async tools({ ledger, caller }) {
    const { agent, useCase } = await bindingOf(ledger.store.db, caller);
    const { outside, tools } = requireOutside(await ledger.rights.read(ledger.store.db), agent);
    const offered = offeredTools(tools).map((tool, at) => ({ ...tool, sensitive: tools[at]?.sensitive }));
    return { agent, useCase, ...outside, tools: offered };
  },

  async call(context, { input = {}, waitMs, timeoutMs, ...call }) {
    const { ledger, caller } = context;
    const follow = follower(context, { waitMs, timeoutMs });
    while (true) {
      const submission = await submitCall(ledger, caller, { ...call, input: input as Json });
      if (submission.is === 'refused') throw submission.error;
      const progress = await follow(submission.callId);
      if (submission.is !== 'behind') return callView(ledger, progress, submission.is === 'resent');
      // A call whose sender has gone must not start later, unseen.
      if (progress.waitsFor !== 'nothing' || context.isAbandoned()) throw submission.error;
    }
  },

  async status(context, patience) {
    return callView(context.ledger, await follower(context, patience)(await ownCall(context)));
  },

  async withdraw(context) {
    const { ledger, caller } = context;
    const callId = await ownCall(context);
    const progress = await progressOf(ledger.store.db, callId);
    const { taskId } = 'step' in progress ? progress.step : progress.queued;
    await changeTask(ledger, taskId, (change) => withdrawCall(change, callId), caller);
    return callView(ledger, await progressOf(ledger.store.db, callId));
  },

  async end({ ledger, caller }, { session }) {
    const { db } = ledger.store;
    const taskId = await taskIdOf(db, await bindingOf(db, caller), session);
    if (taskId === null) throw new PalierError('not_found', `This key has made no call in the session ${session}.`);
    const { result: task } = await changeTask(
      ledger,
      taskId,
      (change) => {
        endSession(change);
        return change.task;
      },
      caller,
    );
    return { session, taskId, status: task.status };
  },
};
