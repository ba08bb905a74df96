export type AutonomyTables = Record<never, never>;
