export interface Family {
  type: 'counter' | 'gauge' | 'histogram';
  help: string;
  /** A histogram's upper bounds. Changing them needs a new name, since the counts are stored. */
  buckets?: readonly number[];
}

const counter = (help: string): Family => ({ type: 'counter', help });
const gauge = (help: string): Family => ({ type: 'gauge', help });
const histogram = (help: string, buckets: number[]): Family => ({ type: 'histogram', help, buckets });

/** Every metric, less the prefix `palier_`. Labels hold only Palier's words and names from a config or the policy. */
// biome-ignore format: one metric a line reads as the table that it is
export const FAMILIES = {
  decisions_total: counter('Rulings of the gateway on calls, by what each led to.'),
  approvals_total: counter('Approvals that were requested, and how they closed.'),
  approval_wait_seconds: histogram('From the request for an approval to its close.', [10, 60, 300, 900, 3600, 14_400, 86_400]),
  operations_total: counter('Writes that reached a status.'),
  unknown_outcomes_total: counter('Attempts that left their outcome unknown.'),
  wake_delay_seconds: histogram('From the end of a prerequisite to the wake-up, or from the last vote to the claim.', [0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 15, 60]),
  cap_denials_total: counter('Calls that a cap denied.'),
  tasks_total: counter('Tasks that were started, and how they ended.'),
  alerts_total: counter('Alerts raised.'),
  waits_open: gauge('Approvals, questions and whatever else waits for a person.'),
  wait_oldest_seconds: gauge('The age of the oldest of them.'),
  operations_open: gauge('Writes and undos that have not settled.'),
  tasks_open: gauge('Tasks that have not ended.'),
  alerts_open: gauge('Alerts that nobody has acknowledged.'),
  cap_used: gauge("How much of a cap is used in its current window. For a cap per resource, the busiest resource's use."),
  cap_limit: gauge('What a cap allows.'),
  notifications: gauge('Notifications that are being sent, or that have failed.'),
  signal_oldest_seconds: gauge('The age of the oldest start or signal that Temporal has not been given.'),
  worker_silence_seconds: gauge("The time since a worker of an agent's active version was known to be alive."),
  agent_suspended: gauge("1 while an agent's active version is suspended."),
  metrics_backlog_entries: gauge('Journal entries that the counters do not include yet.'),
} satisfies Record<string, Family>;

export type FamilyName = keyof typeof FAMILIES;
export type Labels = Record<string, string>;

/** One value of a metric. For a counter it is an increase, and for a histogram an observation. */
export type Sample = [name: FamilyName, labels: Labels, value: number];
