import { PalierError } from '../../domain/errors.ts';
import type { AgentManifest, ToolManifest } from '../../domain/manifest.ts';
import { pathsFor } from '../../domain/masking.ts';
import { agentName, splitAgentName } from '../../domain/words.ts';
import { compileStoredPolicy, type Policy } from '../../policies/policy.ts';
import type { Actor } from '../ledger.ts';
import type { Db } from '../store/engine.ts';
import { readMeta } from '../store/migrate.ts';
import type { AgentSuspensionRow, GrantRow, PolicyRow } from '../store/tables.ts';

export interface RegisteredAgent extends AgentManifest {
  position: number;
  isCurrent: boolean;
  isActive: boolean;
  registeredAt: number;
}

export interface StoredPolicy extends PolicyRow {
  compiled: Policy;
}

/** The store was last put back from a backup `at` this time, and has forgotten what happened `since` that one. */
export interface Restore {
  at: number;
  since: number;
}

interface Contents {
  restore: Restore | undefined;
  agents: RegisteredAgent[];
  suspensions: AgentSuspensionRow[];
  grants: GrantRow[];
  voidKeys: string[];
  policy: StoredPolicy | undefined;
}

/** Who may do what, at one moment: agents, suspensions, grants, voided keys and the policy. */
export class Rights {
  readonly policy: StoredPolicy | undefined;
  readonly agents: RegisteredAgent[];
  readonly restore: Restore | undefined;
  readonly #byFingerprint: Map<string, RegisteredAgent>;
  readonly #suspensions: Map<string, AgentSuspensionRow>;
  readonly #grants: Map<string, GrantRow>;
  readonly #voidKeys: Set<string>;

  constructor({ agents, suspensions, grants, voidKeys, policy, restore }: Contents) {
    this.restore = restore;
    this.policy = policy;
    this.agents = agents.filter((agent) => agent.isCurrent);
    this.#byFingerprint = new Map(agents.map((agent) => [agent.fingerprint, agent]));
    this.#suspensions = new Map(suspensions.map((suspension) => [suspension.agent, suspension]));
    this.#grants = new Map(grants.map((grant) => [`${grant.fingerprint} ${grant.useCase} ${grant.category}`, grant]));
    this.#voidKeys = new Set(voidKeys);
  }

  agent(fingerprint: string): RegisteredAgent {
    const agent = this.#byFingerprint.get(fingerprint);
    if (!agent) throw new Error(`No agent has the fingerprint ${fingerprint}.`);
    return agent;
  }

  findTool(step: { fingerprint: string; tool: string }): ToolManifest | undefined {
    return this.#byFingerprint.get(step.fingerprint)?.tools.find(({ name }) => name === step.tool);
  }

  tool(step: { fingerprint: string; tool: string }): ToolManifest {
    const tool = this.findTool(step);
    if (!tool) throw new Error(`The agent ${step.fingerprint} has no tool ${step.tool}.`);
    return tool;
  }

  /** One version, or every version of an identity. */
  versions(name: string): RegisteredAgent[] {
    const { identity, version } = splitAgentName(name);
    return this.agents.filter((agent) => agent.identity === identity && (version ?? agent.version) === agent.version);
  }

  /** These agents, and every version that they can delegate to, at any depth. */
  withDescendants(agents: readonly AgentManifest[]): AgentManifest[] {
    const reach = new Set(agents);
    for (const { tools } of reach) {
      for (const name of tools.flatMap((tool) => tool.builtIn?.agents ?? []))
        for (const child of this.versions(name)) reach.add(child);
    }
    return [...reach];
  }

  /** The paths of the secret fields in a task's input, which usually carries what its tools and its children's are given. */
  secretInputsOf(agents: readonly AgentManifest[]): string[] {
    const tools = this.withDescendants(agents).flatMap((agent) => agent.tools);
    return [...new Set(tools.flatMap((tool) => pathsFor(tool.secrets, 'input')))];
  }

  /** One version; an identity alone means its active one. */
  find(name: string): RegisteredAgent | undefined {
    return this.versions(name).find((agent) => name.includes('@') || agent.isActive);
  }

  require(name: string): RegisteredAgent {
    const agent = this.find(name);
    if (agent) return agent;
    throw new PalierError(
      'unknown_agent',
      `No agent ${name} is registered. "palier agent list" shows those that are; a worker registers its agents when it starts.`,
    );
  }

  suspensionOf(agent: AgentManifest): AgentSuspensionRow | undefined {
    return this.#suspensions.get(agent.identity) ?? this.#suspensions.get(agentName(agent));
  }

  /** The grant that has not been revoked, expired or not. One signed in another environment does not count. */
  standingGrant(agent: AgentManifest, useCase: string, category: string): GrantRow | undefined {
    const grant = this.#grants.get(`${agent.fingerprint} ${useCase} ${category}`);
    return grant?.environment === agent.environment ? grant : undefined;
  }

  /** The grant in force. */
  grantFor(agent: AgentManifest, useCase: string, category: string, now: number): GrantRow | undefined {
    const grant = this.standingGrant(agent, useCase, category);
    return now < (grant?.expiresAt ?? Infinity) ? grant : undefined;
  }

  /** For a request that was authenticated just before its key was revoked. */
  requireUnrevoked({ keyId }: Actor): void {
    if (this.isVoid(keyId)) throw new PalierError('unauthenticated', 'The API key was revoked.');
  }

  isVoid(keyId: string | null): boolean {
    return keyId !== null && this.#voidKeys.has(keyId);
  }
}

async function loadRights(db: Db, earlier?: Rights): Promise<Rights> {
  const agents = await db.selectFrom('agents').selectAll().orderBy('position').execute();
  const policy = await db.selectFrom('policies').selectAll().orderBy('position', 'desc').limit(1).executeTakeFirst();
  const compiled = earlier?.policy?.digest === policy?.digest ? earlier?.policy?.compiled : undefined;
  const restore = await readMeta(db, 'restore');
  return new Rights({
    restore: restore && JSON.parse(restore),
    agents: agents.map(({ manifest, position, isCurrent, isActive, registeredAt }) => ({
      ...(JSON.parse(manifest) as AgentManifest),
      position,
      registeredAt,
      isCurrent: isCurrent === 1,
      isActive: isActive === 1,
    })),
    suspensions: await db.selectFrom('agentSuspensions').selectAll().execute(),
    grants: await db.selectFrom('grants').selectAll().where('revokedBy', 'is', null).execute(),
    voidKeys: (await db.selectFrom('apiKeys').select('id').where('isVoid', '=', 1).execute()).map(({ id }) => id),
    policy: policy && { ...policy, compiled: compiled ?? compileStoredPolicy(policy.source, policy.file) },
  });
}

/** Rights change rarely and are read on every call, so each use asks the store only whether they have changed. */
export class RightsCache {
  #kept: { revision: string | undefined; rights: Rights } | undefined;

  async read(db: Db): Promise<Rights> {
    return this.at(db, await readMeta(db, 'rights_revision'));
  }

  /** For a caller that has just read the revision. */
  async at(db: Db, revision: string | undefined): Promise<Rights> {
    if (this.#kept && this.#kept.revision === revision) return this.#kept.rights;
    const rights = await loadRights(db, this.#kept?.rights);
    this.#kept = { revision, rights };
    return rights;
  }
}
