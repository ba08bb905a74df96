import { setTimeout as sleep } from 'node:timers/promises';
import type { Json } from '../domain/json.ts';
import { offeredTools } from '../domain/manifest.ts';
import type { Patience } from '../domain/outside.ts';
import { newKey } from '../ledger/keys/keys.ts';
import { submitCall } from '../ledger/outside/calls.ts';
import { bindingOf, createAgentKey, listAgentKeys, requireOutside } from '../ledger/outside/keys.ts';
import { type CallProgress, callView, progressOf, requireOwnCall } from '../ledger/outside/views.ts';
import { changeRights } from '../ledger/rights/transaction.ts';
import type { Handlers, RequestContext } from './caller.ts';

const LONGEST_POLL_PAUSE_MS = 250;

/** Gives a function that follows a step until it ends or patience runs out. All its uses share the one patience. */
function follower(context: RequestContext, { waitMs, timeoutMs }: Patience): (stepId: string) => Promise<CallProgress> {
  const startedAt = Date.now();
  let personSince: number | undefined;
  return async (stepId) => {
    for (let pauseMs = 10; ; pauseMs = Math.min(pauseMs * 1.25, LONGEST_POLL_PAUSE_MS)) {
      const progress = await progressOf(context.ledger.store.db, stepId);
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

export const outside: Handlers<'outside'> = {
  async key({ ledger, caller }, request) {
    const key = newKey();
    return { ...(await changeRights(ledger, caller, (change) => createAgentKey(change, request, key))), key };
  },

  keys: ({ ledger, caller }, paging) => listAgentKeys(ledger, caller, paging),

  async tools({ ledger, caller }) {
    const { agent, useCase } = await bindingOf(ledger.store.db, caller);
    const { outside, tools } = requireOutside(await ledger.rights.read(ledger.store.db), agent);
    return { agent, useCase, ...outside, tools: offeredTools(tools) };
  },

  async call(context, { tool, input = {}, ...patience }) {
    const { ledger, caller } = context;
    const follow = follower(context, patience);
    while (true) {
      const submission = await submitCall(ledger, caller, { tool, input: input as Json });
      if (submission.is === 'refused') throw submission.error;
      const progress = await follow(submission.stepId);
      if (submission.is !== 'behind') return callView(ledger, progress, submission.is === 'resent');
      // A call whose sender has gone must not start later, unseen.
      if (progress.waitsFor !== 'nothing' || context.isAbandoned()) throw submission.error;
    }
  },

  async status(context, patience) {
    const { ledger, caller, id } = context;
    await requireOwnCall(ledger.store.db, (await bindingOf(ledger.store.db, caller)).keyId, id);
    return callView(ledger, await follower(context, patience)(id));
  },
};
