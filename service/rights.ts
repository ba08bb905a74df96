import { PalierError } from '../domain/errors.ts';
import { validate } from '../domain/validate.ts';
import type { AgentVersion, Page } from '../domain/views.ts';
import { AgentName } from '../domain/words.ts';
import { activateAgent, reinstateAgent, suspendAgent } from '../ledger/agents/agents.ts';
import { addGrant, revokeGrant } from '../ledger/grants/grants.ts';
import { agentView, grantView, keyView, listAgents, listGrants, listKeys } from '../ledger/grants/views.ts';
import { createKey, newKey, revokeKey } from '../ledger/keys/keys.ts';
import { changeRights, type RightsChange } from '../ledger/rights/transaction.ts';
import { requireOwner } from './caller.ts';
import { agentRecords } from './evidence.ts';
import { type Asking, type Handlers, steerRights } from './handler.ts';

export const grants: Handlers<'grants'> = {
  add: ({ ledger, caller }, request) =>
    changeRights(ledger, caller, async (change) => {
      requireOwner(caller, change.rights.require(request.agent));
      return grantView(await addGrant(change, request), change.now);
    }),

  list: ({ ledger, caller }, filter) => listGrants(ledger, caller, filter),

  revoke: ({ ledger, caller, id }, { reason }) =>
    changeRights(ledger, caller, async (change) => {
      const grant = await change.tx.selectFrom('grants').selectAll().where('id', '=', id).executeTakeFirst();
      if (!grant) throw new PalierError('not_found', `There is no grant ${id}.`);
      requireOwner(caller, change.rights.agent(grant.fingerprint));
      return grantView(await revokeGrant(change, grant, reason), change.now);
    }),
};

type AgentChange = (change: RightsChange, name: string, reason: string | undefined) => Promise<void>;

/** Answers with every version that the name covers. */
function steerAgent(work: AgentChange) {
  return async (asking: Asking, { reason }: { reason?: string | undefined }): Promise<Page<AgentVersion>> => {
    const { ledger, caller } = asking;
    const name = validate(AgentName, asking.id, 'The agent');
    await steerRights(asking, (change) => {
      change.rights.require(name);
      for (const agent of change.rights.versions(name)) requireOwner(caller, agent);
      return work(change, name, reason);
    });
    const rights = await ledger.rights.read(ledger.store.db);
    return { items: rights.versions(name).map((agent) => agentView(rights, agent)), next: null };
  };
}

export const agents: Handlers<'agents'> = {
  list: async ({ ledger, caller }, paging) => listAgents(await ledger.rights.read(ledger.store.db), caller, paging),
  ...agentRecords,
  activate: steerAgent(activateAgent),
  suspend: steerAgent(suspendAgent),
  reinstate: steerAgent(reinstateAgent),
};

export const keys: Handlers<'keys'> = {
  async create({ ledger, caller }, request) {
    const key = newKey();
    return { ...keyView(await changeRights(ledger, caller, (change) => createKey(change, request, key))), key };
  },
  list: ({ ledger }, paging) => listKeys(ledger, paging),
  revoke: async (asking, { reason, keep = false }) =>
    keyView(await steerRights(asking, (change) => revokeKey(change, asking.id, reason, keep))),
};
