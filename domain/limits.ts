/** The stated limits on what people, agents and tools may hand to Palier. */
export const LIMITS = {
  idLength: 200,
  nameLength: 100,
  /** An objective, a reason, a question or a reply. */
  textLength: 20_000,
  /** A request body, a policy file, a call's input, or a tool's result, as UTF-8 JSON. */
  valueBytes: 1024 * 1024,
  nestingDepth: 64,
  pageSize: 1000,
  planTasks: 200,
  /** The longest deadline or expiry: ten years. */
  durationMs: 3650 * 86_400_000,
} as const;
