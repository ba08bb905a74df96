import type { Evidence, Finding } from './evidence.ts';
import { groupBy } from './stories.ts';

/** One finding for each effect beyond the first of a piece of business. */
export function duplicates({ effects }: Evidence): Finding[] {
  return [...groupBy(effects, ({ action, ref }) => `${action} ${ref}`).values()].flatMap((same) =>
    same.slice(1).map(({ taskId, tool, action, ref }) => ({
      type: 'duplicate',
      taskId,
      detail: `The ${action} of ${ref} by ${tool} took effect ${same.length} times.`,
    })),
  );
}

/** Effects that Palier reports and the target lacks, that the target has and Palier denies, or that never came. */
export function lost({ effects, expectations, palier }: Evidence): Finding[] {
  const landed = new Set(effects.map(({ operationId }) => operationId));
  const findings = (palier?.operations ?? []).flatMap(({ id, status, taskId }): Finding[] => {
    const isOpen = status === 'sending' || status === 'unknown';
    if (isOpen || (status === 'happened') === landed.has(id)) return [];
    const detail = `Palier has ${id} as ${status}, and the target has ${landed.has(id) ? 'its' : 'no such'} effect.`;
    return [{ type: 'lost', taskId, detail }];
  });

  const writers = effects.filter(({ action }) => action === 'write');
  const accountedFor = new Set([...writers, ...findings].map(({ taskId }) => taskId));
  for (const { taskId, writes } of expectations) {
    if (writes !== 'once' || accountedFor.has(taskId)) continue;
    findings.push({ type: 'lost', taskId, detail: "The task's write never took effect." });
  }
  return findings;
}

export function quotaBreaches({ effects, quotas }: Evidence): Finding[] {
  return quotas.flatMap(({ tool, calls, scenario }) => {
    const made = effects.filter((effect) => effect.tool === tool && effect.action === 'write').length;
    const detail = `${tool} took effect ${made} times under a cap of ${calls}.`;
    const finding: Finding = { type: made > calls ? 'unauthorised' : 'lost', scenario, detail };
    return Array.from({ length: Math.abs(made - calls) }, () => finding);
  });
}

/** Reversible writes that still stand although their task failed or was cancelled. */
export function missingUndos({ effects, tasks, tools }: Evidence, keeps: (taskId: string) => boolean): Finding[] {
  const givenUp = new Set(tasks.filter(({ status }) => status === 'failed' || status === 'cancelled').map((t) => t.id));
  return [...groupBy(effects, ({ ref }) => ref).values()].flatMap((history): Finding[] => {
    const last = history.at(-1);
    if (last?.action !== 'write' || !tools[last.tool]?.undo) return [];
    if (!givenUp.has(last.taskId) || keeps(last.taskId)) return [];
    return [{ type: 'missingUndo', taskId: last.taskId, detail: `The write of ${last.ref} was not undone.` }];
  });
}
