/** `$serial` and `$bytes` stand for the two types that SQLite and PostgreSQL spell differently. */
export const initial = `
create table agents (
  position $serial,
  fingerprint text not null unique,
  identity text not null,
  version text not null,
  manifest text not null,
  is_current integer not null,
  is_active integer not null,
  registered_at bigint not null,
  seen_at bigint not null
);
create unique index agents_current on agents (identity, version) where is_current = 1;

create table agent_suspensions (
  agent text primary key,
  suspended_by text not null,
  reason text not null,
  suspended_at bigint not null
);

create table policies (
  position $serial,
  digest text not null,
  file text not null,
  source text not null,
  applied_by text not null,
  applied_at bigint not null
);

create table grants (
  position $serial,
  id text not null unique,
  fingerprint text not null references agents (fingerprint),
  identity text not null,
  version text not null,
  environment text not null,
  use_case text not null,
  category text not null,
  tier text not null,
  max_amount double precision,
  expires_at bigint,
  override text,
  signed_by text not null,
  created_at bigint not null,
  revoked_by text
);
create unique index grants_standing on grants (fingerprint, use_case, category) where revoked_by is null;

create table api_keys (
  position $serial,
  id text not null unique,
  hash text not null unique,
  subject text not null,
  roles text not null,
  agents text,
  created_at bigint not null,
  revoked_at bigint,
  is_void integer not null
);

create table tasks (
  position $serial,
  id text not null unique,
  request_digest text not null,
  identity text not null,
  version text not null,
  fingerprint text not null,
  use_case text not null,
  objective_ref text not null,
  input_ref text not null,
  started_by text not null,
  key_id text,
  team_id text not null,
  parent_id text,
  ancestors text not null,
  child_count integer not null,
  status text not null,
  state text not null,
  sleep text,
  on_prerequisite_failure text,
  in_shadow integer not null,
  has_given_notice integer not null,
  checked_steps integer not null,
  loop_from integer not null,
  hops integer not null,
  mail_due_at bigint,
  is_unserved integer not null,
  ending text,
  keep integer not null,
  output_ref text,
  error_code text,
  error_ref text,
  has_shadowed integer not null,
  turn integer not null,
  step_count integer not null,
  fallbacks integer not null,
  revision integer not null,
  tries integer not null,
  failing_since bigint,
  retry_at bigint,
  secrets $bytes,
  deadline_at bigint not null,
  wake_at bigint,
  has_run integer not null,
  swept_at bigint not null,
  created_at bigint not null,
  updated_at bigint not null
);
create index tasks_by_status on tasks (status, position);
create index tasks_by_agent on tasks (identity, position);
create index tasks_by_team on tasks (team_id, position);
create index tasks_by_parent on tasks (parent_id, position);
create index tasks_asleep on tasks (sleep) where sleep is not null;
create index tasks_to_wake on tasks (wake_at) where wake_at is not null;
create index tasks_to_sweep on tasks (swept_at) where wake_at is not null;

create table steps (
  id text primary key,
  task_id text not null references tasks (id),
  seq integer not null,
  identities text not null,
  fingerprint text not null,
  tool text not null,
  effect text,
  category text,
  status text not null,
  state text not null,
  is_open integer not null,
  revision integer not null,
  proposed_ref text not null,
  input_ref text not null,
  call_digest text,
  facts_ref text,
  resource_ref text,
  resource_digest text,
  amount double precision,
  preview_ref text,
  output_ref text,
  error_code text,
  error_ref text,
  error_rule text,
  tier text,
  approval_id text,
  edited_from integer,
  rounds integer not null,
  has_happened integer not null,
  cap text,
  claimed_at bigint,
  due_at bigint,
  signature text,
  warning text,
  unique (task_id, seq)
);
create index steps_open on steps (task_id, is_open);
create index steps_by_revision on steps (task_id, revision);
create index steps_by_call on steps (call_digest);
create index steps_by_signature on steps (task_id, signature, seq);
create index steps_toward_caps on steps (tool, claimed_at);

create table operations (
  position $serial,
  id text not null unique,
  task_id text not null references tasks (id),
  step_id text not null references steps (id),
  kind text not null,
  status text not null,
  attempt integer not null,
  holder bigint not null,
  doubt_since bigint,
  attempt_deadline_at bigint,
  settlement text,
  may_resend integer not null,
  failures integer not null,
  error_code text,
  error_ref text,
  late_ref text,
  created_at bigint not null,
  settled_at bigint
);
create index operations_by_task on operations (task_id, position);
create index operations_by_status on operations (status, position);

create table waits (
  position $serial,
  id text not null unique,
  task_id text not null references tasks (id),
  kind text not null,
  status text not null,
  reason text not null,
  detail_ref text not null,
  operation_id text,
  terms text,
  opened_by text not null,
  closed_by text,
  created_at bigint not null,
  deadline_at bigint not null
);
create index waits_by_task on waits (task_id, status);
create index waits_by_kind on waits (kind, status, position);

create table votes (
  wait_id text not null references waits (id),
  subject text not null,
  key_id text,
  voted_at bigint not null,
  primary key (wait_id, subject)
);

create table messages (
  position $serial,
  id text not null unique,
  task_id text not null references tasks (id),
  sender text not null,
  from_task text,
  body_ref text not null,
  status text not null,
  reason text,
  hops integer not null,
  rings integer not null,
  taken_turn integer,
  sent_at bigint not null,
  due_at bigint
);
create index messages_by_task on messages (task_id, status);
create index messages_by_sender on messages (from_task, due_at);

create table children (
  child_id text primary key references tasks (id),
  parent_id text not null references tasks (id),
  step_seq integer not null,
  start text not null,
  recall text,
  is_accepted integer not null
);
create index children_by_parent on children (parent_id);

create table awaits (
  position $serial,
  task_id text not null references tasks (id),
  on_id text not null references tasks (id),
  need text not null,
  step_id text
);
create index awaits_by_task on awaits (task_id, step_id);
create index awaits_by_awaited on awaits (on_id);

create table bells (
  task_id text not null references tasks (id),
  signal text not null,
  ref text not null,
  created_at bigint not null,
  delivered_at bigint,
  heard_at bigint,
  primary key (task_id, ref)
);
create index bells_undelivered on bells (created_at) where delivered_at is null;

create table alerts (
  position $serial,
  id text not null unique,
  kind text not null,
  task_id text not null references tasks (id),
  operation_id text,
  occasion text not null,
  message text not null,
  created_at bigint not null,
  acknowledged_by text,
  unique (task_id, kind, occasion)
);

create table payloads (
  ref text primary key,
  task_id text not null references tasks (id),
  sealed $bytes not null
);
create index payloads_by_task on payloads (task_id);

create table journal (
  position $serial,
  chain text not null,
  seq integer not null,
  at bigint not null,
  type text not null,
  actor text not null,
  task_id text,
  data text not null,
  digests text not null,
  previous text not null,
  hash text not null,
  unique (chain, seq)
);

create table chains (
  name text primary key,
  seq integer not null,
  hash text not null
)`;
