// The lists that the console needs at run time. This file imports nothing, so that its bundle stays free of zod.
// words.ts makes the schemas from them.

/** From the least autonomy to the most. */
export const TIERS = ['shadow', 'draft', 'approval', 'auto'] as const;

/** The states that a write goes through, in order, unless it is undone. */
export const FORWARD_STATES = ['observe', 'propose', 'prepare', 'confirm', 'execute', 'verify'] as const;

export const END_STATUSES = ['completed', 'shadowed', 'failed', 'cancelled'] as const;

export const TASK_STATUSES = [
  'blocked',
  'running',
  'awaiting_approval',
  'awaiting_reply',
  'suspended',
  'handed_over',
  ...END_STATUSES,
] as const;

export function hasEnded(status: (typeof TASK_STATUSES)[number]): status is (typeof END_STATUSES)[number] {
  return (END_STATUSES as readonly string[]).includes(status);
}

/** What stands in place of a value that is masked. */
export const MASK = '[masked]';
