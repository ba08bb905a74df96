export type OutsideTables = Record<never, never>;
