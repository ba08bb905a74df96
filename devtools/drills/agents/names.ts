/** The agent that takes the drill's tasks, and its fallback. */
export const CLERK = 'clerk';
export const DEPUTY = 'deputy';

/** Each use case is granted the tier of the same name. */
export const TIERS = ['approval', 'auto'] as const;
export type DrillTier = (typeof TIERS)[number];
