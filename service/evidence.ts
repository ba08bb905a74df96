import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf, PalierError } from '../domain/errors.ts';
import { certificationNameOf, taskQueueOf } from '../domain/ids.ts';
import { CERTIFY_WORKFLOW } from '../domain/protocol.ts';
import { validate } from '../domain/validate.ts';
import { AgentName, agentName, splitAgentName } from '../domain/words.ts';
import { openCertification } from '../ledger/agents/certification.ts';
import { showCertification } from '../ledger/agents/certification-views.ts';
import { recordReplayed } from '../ledger/evidence/replayed.ts';
import { listSamples, showCurve, showEvidence } from '../ledger/evidence/views.ts';
import { weighErrors } from '../ledger/evidence/weigh.ts';
import { requireCategory } from '../ledger/grants/grants.ts';
import type { RegisteredAgent, Rights } from '../ledger/rights/rights.ts';
import { changeRights } from '../ledger/rights/transaction.ts';
import { useCaseOf } from '../ledger/tasks/create.ts';
import { requireInScope, requireOwner } from './caller.ts';
import type { Asking, Handlers } from './handler.ts';

const POLL_MS = 50;
const START_MS = 5000;

async function findAgent({ ledger, caller }: Asking, name: string): Promise<[RegisteredAgent, Rights]> {
  requireInScope(caller, splitAgentName(validate(AgentName, name, 'The agent')).identity);
  const rights = await ledger.rights.read(ledger.store.db);
  return [rights.require(name), rights];
}

export const evidence: Handlers<'evidence'> = {
  async list(asking, filter) {
    const [agent] = await findAgent(asking, filter.agent);
    return listSamples(asking.ledger, agent, filter);
  },
  async curve(asking, { category, ...request }) {
    const [agent, rights] = await findAgent(asking, request.agent);
    requireCategory(rights, agent, category);
    return showCurve(asking.ledger, { ...agent, category, useCase: useCaseOf(agent, request.useCase) });
  },
  async record({ ledger, caller }, request) {
    const recorded = await changeRights(ledger, caller, (change) => {
      requireOwner(caller, change.rights.require(request.agent));
      return recordReplayed(change, request);
    });
    await weighErrors(ledger);
    return recorded;
  },
};

/** Asking again while a run is open joins it, and starts its workflow anew if that was lost. */
async function startCertifying({ ledger, temporal }: Asking, agent: RegisteredAgent, id: string): Promise<void> {
  const start = () =>
    temporal.workflow.start(CERTIFY_WORKFLOW, {
      workflowId: certificationNameOf(ledger.storeId, id),
      args: [id, agent.limits.decisionMs * agent.limits.maxSteps],
      taskQueue: taskQueueOf(ledger.storeId, agentName(agent)),
      workflowIdConflictPolicy: 'USE_EXISTING',
    });
  await temporal.withDeadline(Date.now() + START_MS, start).catch((cause: unknown) => {
    throw new PalierError('unavailable', `Temporal could not start the cases (${messageOf(cause)}). Try again.`);
  });
}

export const agentRecords: Pick<Handlers<'agents'>, 'evidence' | 'certify' | 'certification'> = {
  async evidence(asking, { useCase }) {
    const [agent, rights] = await findAgent(asking, asking.id);
    return showEvidence(asking.ledger, rights, agent, useCase && useCaseOf(agent, useCase));
  },
  certification: async (asking) => showCertification(asking.ledger, (await findAgent(asking, asking.id))[0]),
  async certify(asking, { timeoutMs }) {
    const { ledger, caller } = asking;
    const [agent] = await findAgent(asking, asking.id);
    requireOwner(caller, agent);
    await startCertifying(
      asking,
      agent,
      await changeRights(ledger, caller, (change) => openCertification(change, agent)),
    );
    const giveUpAt = Date.now() + timeoutMs;
    while (true) {
      const shown = await showCertification(ledger, agent);
      if (shown.status !== 'running' || Date.now() >= giveUpAt || asking.isAbandoned()) return shown;
      await sleep(POLL_MS);
    }
  },
};
