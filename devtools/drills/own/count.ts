import { canonical } from '../../../domain/json.ts';
import type { Operation } from '../../../domain/operations.ts';
import type { TargetEffect } from '../audit/evidence.ts';
import { groupBy } from '../audit/stories.ts';
import type { Team } from './team.ts';

type Counter = Pick<Team, 'countEffects'>;

/** A target that does not keep operation IDs cannot tell such operations apart, so they are counted together. */
function callOf({ taskId, tool, kind, input }: Operation): string {
  return canonical([taskId, tool, kind, input]);
}

function count(team: Counter, { taskId, tool, input, kind }: Operation, same: readonly Operation[]): Promise<number> {
  return team.countEffects({ taskId, tool, input, undo: kind === 'undo', operationIds: same.map(({ id }) => id) });
}

/** Whether the target holds an effect that the task's other operations do not account for. */
export async function hasHappened(team: Counter, operation: Operation, ofTask: readonly Operation[]): Promise<boolean> {
  const same = ofTask.filter((other) => callOf(other) === callOf(operation));
  const known = same.filter(({ id, status }) => id !== operation.id && status === 'happened');
  return (await count(team, operation, same)) > known.length;
}

/** The team's counts as a target's record: one effect for each operation that happened, and the rest on the last. */
export async function countedEffects(team: Counter, operations: readonly Operation[]): Promise<TargetEffect[]> {
  const effects: TargetEffect[] = [];
  for (const same of groupBy(operations, callOf).values()) {
    const happened = same.filter(({ status }) => status === 'happened');
    const last = happened.at(-1) ?? (same[0] as Operation);
    const total = await count(team, last, same);
    for (let index = 0; index < total; index++) {
      const { id, kind, taskId, tool } = happened[index] ?? last;
      effects.push({ ref: id.replace(/:undo$/, ''), action: kind, taskId, operationId: id, tool });
    }
  }
  // The counts carry no times, so an undo is taken to have followed its write.
  return effects.sort((a, b) => Number(a.action === 'undo') - Number(b.action === 'undo'));
}
