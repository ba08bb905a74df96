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
  /** The stored values of one page of items, steps or messages. A page always has its first, however large. */
  pageBytes: 4 * 1024 * 1024,
  /** The keys, values and punctuation marks of a YAML file. Parsing one takes several hundred bytes. */
  yamlTokens: 200_000,
  /** The cases of one request to test a policy, times the rules that each is judged by. */
  caseJudgements: 250_000,
  planTasks: 200,
  /** The calls of one outside agent's task that wait for their turn. */
  queuedCalls: 100,
  /** The newest of people's messages that go with an approval, or with the answer to a call. */
  interjections: 20,
  /** Those that one call of an outside agent passes on. */
  userMessages: 100,
  /** The identifiers, destinations and links of one call. */
  sensitiveValues: 500,
  /** What `decide` keeps between decisions, as UTF-8 JSON. */
  stateBytes: 64 * 1024,
  /** The longest deadline or expiry: ten years. */
  durationMs: 3650 * 86_400_000,
} as const;
