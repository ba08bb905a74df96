import { setTimeout as sleep } from 'node:timers/promises';
import type { AgentVersion } from '../domain/agents.ts';
import { messageOf, PalierError, validate } from '../domain/errors.ts';
import { certificationNameOf, taskQueueOf } from '../domain/ids.ts';
import { useCaseOf } from '../domain/manifest.ts';
import { CERTIFY_WORKFLOW } from '../domain/protocol.ts';
import type { Page } from '../domain/route.ts';
import { AgentName, agentName, splitAgentName } from '../domain/words.ts';
import { activateAgent, agentView, listAgents, reinstateAgent, suspendAgent } from '../ledger/agents/agents.ts';
import { openCertification, showCertification } from '../ledger/agents/certification.ts';
import { showEvidence } from '../ledger/evidence/views.ts';
import type { RegisteredAgent, Rights } from '../ledger/rights/rights.ts';
import type { RightsChange } from '../ledger/rights/transaction.ts';
import { changeRights } from '../ledger/rights/transaction.ts';
import { requireInScope } from '../ledger/viewer.ts';
import type { Handlers, RequestContext } from './caller.ts';
import { changeRightsAsCaller, owns, requireOwner } from './caller.ts';

const POLL_MS = 50;
const START_MS = 5000;

export async function findAgent({ ledger, caller }: RequestContext, name: string): Promise<[RegisteredAgent, Rights]> {
  requireInScope(caller, splitAgentName(validate(AgentName, name, 'The agent')).identity);
  const rights = await ledger.rights.read(ledger.store.db);
  return [rights.require(name), rights];
}

/** Asking again while a run is open joins it, and starts its workflow anew if that was lost. */
async function startCertifying(
  { ledger, temporal }: RequestContext,
  agent: RegisteredAgent,
  id: string,
): Promise<void> {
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

/** Answers with every version that the name covers, beside what the change itself gives. */
function changeAgent<More>(
  work: (change: RightsChange, name: string, reason: string | undefined) => Promise<More>,
  { isOpenToAnyOwner = false } = {},
) {
  return async (
    context: RequestContext,
    { reason }: { reason?: string | undefined },
  ): Promise<Page<AgentVersion> & More> => {
    const { ledger, caller } = context;
    const name = validate(AgentName, context.id, 'The agent');
    const more = await changeRightsAsCaller(context, (change) => {
      const { identity } = change.rights.require(name);
      if (!(isOpenToAnyOwner && change.rights.versions(identity).some((agent) => owns(caller, agent))))
        for (const agent of change.rights.versions(name)) requireOwner(caller, agent);
      return work(change, name, reason);
    });
    const rights = await ledger.rights.read(ledger.store.db);
    return { items: rights.versions(name).map((agent) => agentView(rights, agent)), next: null, ...more };
  };
}

export const agents: Handlers<'agents'> = {
  list: async ({ ledger, caller }, paging) => listAgents(await ledger.rights.read(ledger.store.db), caller, paging),
  async evidence(context, { useCase }) {
    const [agent, rights] = await findAgent(context, context.id);
    return showEvidence(context.ledger, rights, agent, useCase && useCaseOf(agent, useCase));
  },
  certification: async (context) => showCertification(context.ledger, (await findAgent(context, context.id))[0]),
  async certify(context, { timeoutMs }) {
    const { ledger, caller } = context;
    const [agent] = await findAgent(context, context.id);
    requireOwner(caller, agent);
    await startCertifying(
      context,
      agent,
      await changeRights(ledger, caller, (change) => openCertification(change, agent)),
    );
    const giveUpAt = Date.now() + timeoutMs;
    while (true) {
      const shown = await showCertification(ledger, agent);
      if (shown.status !== 'running' || Date.now() >= giveUpAt || context.isAbandoned()) return shown;
      await sleep(POLL_MS);
    }
  },
  activate: changeAgent(activateAgent),
  suspend: changeAgent(suspendAgent, { isOpenToAnyOwner: true }),
  reinstate: changeAgent(reinstateAgent),
};
