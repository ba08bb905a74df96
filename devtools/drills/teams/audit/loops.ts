import type { Dossier } from './dossier.ts';

export function* loopFaults({ role: { loop }, task, sightings, alerts, entries }: Dossier): Iterable<string> {
  if (!loop) return;
  const { warnings, isStopped } = loop;
  const given = [task.steps.filter(({ warning }) => warning).length, entries('loop.warned').length];
  const wrong = given.find((count) => count !== warnings);
  if (wrong !== undefined) yield `It was warned ${wrong} times, not ${warnings}.`;
  if (!sightings.some((seen) => seen.warnings >= warnings)) yield 'Its agent was not shown every warning.';

  const raised = alerts.filter(({ kind }) => kind === 'loop').length;
  if (raised !== Number(isStopped)) yield `It has ${raised} alerts of a loop, not ${Number(isStopped)}.`;
  if (!isStopped) return;
  if (task.error?.code !== 'loop_detected') yield 'It looped, and was not stopped for it.';
  else if (!task.error.steps?.includes(task.stepCount - 1)) yield 'Its error does not name the steps of the loop.';
}
