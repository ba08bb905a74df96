import type { Effect, State } from './words.ts';

export interface Transition {
  from: State;
  event: string;
  to: State;
}

/** Every way in which a step changes state. The gateway, its exhaustive test and the docs' diagram derive from it. */
export const TRANSITIONS = [
  { from: 'observe', event: 'proposed', to: 'propose' },
  { from: 'propose', event: 'allowed', to: 'prepare' },
  { from: 'propose', event: 'stopped', to: 'observe' },
  { from: 'prepare', event: 'prepared', to: 'confirm' },
  { from: 'prepare', event: 'happened', to: 'verify' },
  { from: 'prepare', event: 'outdated', to: 'propose' },
  { from: 'prepare', event: 'stopped', to: 'observe' },
  { from: 'confirm', event: 'confirmed', to: 'execute' },
  { from: 'confirm', event: 'stopped', to: 'observe' },
  { from: 'execute', event: 'happened', to: 'verify' },
  { from: 'execute', event: 'outdated', to: 'propose' },
  { from: 'execute', event: 'stopped', to: 'observe' },
  { from: 'verify', event: 'checked', to: 'observe' },
  { from: 'observe', event: 'reversed', to: 'undo' },
  { from: 'undo', event: 'settled', to: 'observe' },
] as const satisfies readonly Transition[];

export type StepEvent = (typeof TRANSITIONS)[number]['event'];

/** Throws where the table has no such transition: that is a broken invariant, not an outcome. */
export function nextState(from: State, event: StepEvent): State {
  const transition = TRANSITIONS.find((candidate) => candidate.from === from && candidate.event === event);
  if (!transition) throw new Error(`No transition leaves "${from}" on "${event}".`);
  return transition.to;
}

/** The functions of a tool. */
export type Hook = 'facts' | 'preview' | 'run' | 'lookup' | 'verify' | 'compensate' | 'compensate.lookup';

const WRITES: readonly Effect[] = ['draft', 'reversible', 'irreversible'];
const UNDOABLE: readonly Effect[] = ['draft', 'reversible'];

/** Which of a tool's functions may run in each state, and for tools of which effect. Anything absent may not. */
const MAY_RUN: Record<State, Partial<Record<Hook, readonly Effect[]>>> = {
  observe: { facts: ['read'], run: ['read'] },
  propose: { facts: WRITES },
  prepare: { preview: WRITES, facts: ['draft'], run: ['draft'], lookup: ['draft'] },
  confirm: {},
  execute: { facts: WRITES, run: WRITES, lookup: WRITES },
  verify: { verify: WRITES },
  undo: { compensate: UNDOABLE, 'compensate.lookup': UNDOABLE },
};

export function mayRun(state: State, effect: Effect, hook: Hook): boolean {
  return MAY_RUN[state][hook]?.includes(effect) ?? false;
}

export function canBeUndone(effect: Effect | null): boolean {
  return effect !== null && UNDOABLE.includes(effect);
}

/** The table as a Mermaid diagram, as the docs show it. */
export function transitionDiagram(): string {
  return ['stateDiagram-v2', ...TRANSITIONS.map(({ from, event, to }) => `  ${from} --> ${to}: ${event}`)].join('\n');
}
