import { basename } from 'node:path';
import type { Config } from '../config/config.ts';
import { readTextFile } from '../config/files.ts';
import type { Logger } from '../config/log.ts';
import { manifestOf } from '../config/manifest.ts';
import { agentName } from '../domain/words.ts';
import { PALIER } from '../ledger/actor.ts';
import { registerAgent } from '../ledger/admin/agents.ts';
import { applyPolicy } from '../ledger/admin/policy.ts';
import { changeRights } from '../ledger/admin/transaction.ts';
import type { Ledger } from '../ledger/ledger.ts';
import { compilePolicy } from '../policies/policy.ts';

/** Registers a config's agents, all or none, and applies its policy if the store has none or `replacePolicy` is set. */
export async function registerConfig(
  ledger: Ledger,
  config: Config,
  log: Logger,
  { replacePolicy = false } = {},
): Promise<void> {
  const policy =
    config.policy === undefined
      ? undefined
      : { file: basename(config.policy), source: await readTextFile(config.policy) };
  // A faulty file fails the start even where it would not be applied.
  if (policy) compilePolicy(policy.source, String(config.policy));

  await changeRights(ledger, PALIER, async (change) => {
    for (const agent of config.agents) {
      const isReset = await registerAgent(change, manifestOf(agent, config.environment));
      if (isReset) log.warn({ agent: agentName(agent) }, 'This version has changed, so it is back in shadow');
    }
    const active = change.rights.policy;
    if (policy && (replacePolicy || !active)) await applyPolicy(change, policy);
    else if (!active) log.warn('There is no policy, so every call is denied until "palier policy apply"');
    else if (policy && policy.source !== active.source) {
      log.warn('The active policy differs from the config\'s file. "palier policy apply" replaces it');
    }
  });
}
