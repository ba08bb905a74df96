import type { Api } from '../../../domain/routes.ts';
import type { Tier } from '../../../domain/words.ts';
import { CAPPED, REFUNDS } from '../kinds.ts';
import { allPages } from '../waiting.ts';

/** Allows every call but a second refund, and caps one tool. The cap's day is that of a zone where it is now about noon. */
export function drillPolicy(now: Date): string {
  const hoursBehind = now.getUTCHours() - 12;
  const timeZone = `Etc/GMT${hoursBehind < 0 ? '' : '+'}${hoursBehind}`;
  return [
    'rules:',
    '  - { id: everything, decision: allow }',
    `  - { id: once, decision: deny, tools: [${REFUNDS}], when: facts.refunded }`,
    'caps:',
    `  - { id: daily, tools: [${CAPPED.tool}], calls: ${CAPPED.calls}, timeZone: ${timeZone} }`,
  ].join('\n');
}

/** Grants every registered agent a tier in each of its use cases and categories. */
export async function grantAll(api: Api, tierOf: (useCase: string) => Tier): Promise<void> {
  for (const { agent, useCases, tools, environment } of await allPages(api.agents.list)) {
    const categories = new Set(tools.filter(({ effect }) => effect !== 'read').map(({ category }) => category));
    for (const useCase of useCases) {
      for (const category of categories) {
        await api.grants.add({
          agent,
          useCase,
          category,
          tier: tierOf(useCase),
          override: 'A fault drill',
          keepTier: environment === 'development',
        });
      }
    }
  }
}
