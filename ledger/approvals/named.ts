import type { Actor } from '../actor.ts';
import type { Rights } from '../rights/rights.ts';
import type { Db } from '../store/engine.ts';
import type { VoteRow, WaitRow } from '../store/tables.ts';
import type { TaskChange } from '../tasks/change.ts';
import { termsOf } from './terms.ts';

export interface NamedApprovers {
  people: string[];
  groups: string[];
}

/** Undefined where the policy leaves the category to every approver. */
export function namedApprovers(rights: Rights, category: string): NamedApprovers | undefined {
  const { people, groups } = rights.policy?.compiled.categories.get(category)?.approval ?? {};
  return people || groups ? { people: people ?? [], groups: groups ?? [] } : undefined;
}

export function isAmong(named: NamedApprovers | undefined, { subject, groups = [] }: Omit<Actor, 'keyId'>): boolean {
  return !named || named.people.includes(subject) || named.groups.some((group) => groups.includes(group));
}

/** Kept for the task, which has one approval open at a time, so that they also go with an editor's carried vote. */
export async function keepGroupsOfVoter({ tx, task, actor }: TaskChange): Promise<void> {
  const groupNames = JSON.stringify(actor.groups ?? []);
  await tx
    .insertInto('voterGroups')
    .values({ taskId: task.id, subject: actor.subject, groupNames })
    .onConflict((conflict) => conflict.columns(['taskId', 'subject']).doUpdateSet({ groupNames }))
    .execute();
}

/** The votes that count now, oldest first: none cast with a revoked key, or by somebody whom the policy does not name. */
export async function countingVotes(
  db: Db,
  rights: Rights,
  approvals: readonly Pick<WaitRow, 'id' | 'terms'>[],
): Promise<VoteRow[]> {
  const named = new Map(approvals.map((approval) => [approval.id, namedApprovers(rights, termsOf(approval).category)]));
  const votes = await db
    .selectFrom('votes')
    .innerJoin('waits', 'waits.id', 'votes.waitId')
    .leftJoin('voterGroups', (join) =>
      join.onRef('voterGroups.taskId', '=', 'waits.taskId').onRef('voterGroups.subject', '=', 'votes.subject'),
    )
    .selectAll('votes')
    .select('voterGroups.groupNames')
    .where('votes.waitId', 'in', [...named.keys()])
    .orderBy('votes.votedAt')
    .execute();
  return votes.filter(
    ({ waitId, subject, keyId, groupNames }) =>
      !rights.isVoid(keyId) && isAmong(named.get(waitId), { subject, groups: JSON.parse(groupNames ?? '[]') }),
  );
}
