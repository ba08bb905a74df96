export type ModelTables = Record<never, never>;
