export const autonomy = `
alter table grants add column evidence text;
alter table grants add column demoted_from text;
alter table grants add column keep_tier integer not null default 0;
alter table grants add column watched_from bigint not null default 0;
create index grants_by_scope on grants (fingerprint, use_case, category);

alter table tasks add column applies text;
create index tasks_by_fingerprint on tasks (fingerprint, status, use_case);

alter table steps add column created_at bigint not null default 0;
create index steps_by_time on steps (created_at);
create index steps_denied on steps (fingerprint, created_at) where status = 'denied';
create index steps_drafts on steps (status) where effect = 'draft';
create index waits_by_reason on waits (reason, task_id);

create table any_alerts (
  position $serial,
  id text not null unique,
  kind text not null,
  task_id text references tasks (id),
  identity text not null,
  version text not null,
  category text,
  operation_id text,
  occasion text not null,
  message text not null,
  created_at bigint not null,
  acknowledged_by text,
  unique (kind, occasion)
);
insert into any_alerts (id, kind, task_id, identity, version, operation_id, occasion, message, created_at, acknowledged_by)
  select alerts.id, kind, task_id, identity, version, operation_id, task_id || ' ' || occasion, message, alerts.created_at, acknowledged_by
  from alerts join tasks on tasks.id = alerts.task_id order by alerts.position;
drop table alerts;
alter table any_alerts rename to alerts;

create table evidence (
  position $serial,
  id text not null,
  fingerprint text not null references agents (fingerprint),
  environment text not null,
  use_case text not null,
  category text not null,
  source text not null,
  verdict text not null,
  error_kind text,
  task_id text,
  recorded_by text not null,
  at bigint not null,
  is_weighed integer not null,
  unique (id, fingerprint, use_case)
);
create index evidence_in_order on evidence (fingerprint, use_case, category, at, position);
create index evidence_tallied on evidence (fingerprint, environment, use_case, category, source, error_kind, at);
create index evidence_of_errors on evidence (fingerprint, task_id) where verdict <> 'correct';
create index evidence_unweighed on evidence (position) where is_weighed = 0;

create table reviews (
  position $serial,
  id text not null unique references steps (id),
  task_id text not null references tasks (id),
  fingerprint text not null,
  use_case text not null,
  category text not null,
  kind text not null,
  status text not null,
  error_kind text,
  correction_ref text,
  reason_ref text,
  reviewed_by text,
  applied_as text,
  created_at bigint not null,
  deadline_at bigint not null
);
create index reviews_by_status on reviews (status, position);
create index reviews_by_task on reviews (task_id);
create index reviews_by_agent on reviews (fingerprint, status, use_case, category);

create table critical_cases (
  fingerprint text primary key references agents (fingerprint),
  digest text not null,
  file text not null,
  sealed $bytes not null
);

create table certifications (
  position $serial,
  id text not null unique,
  fingerprint text not null references agents (fingerprint),
  digest text not null,
  status text not null,
  requested_by text not null,
  started_at bigint not null,
  cases_run integer not null,
  sealed $bytes not null
);
create index certifications_by_agent on certifications (fingerprint, position);

create table hourly_calls (
  identity text not null,
  hour bigint not null,
  calls integer not null,
  primary key (identity, hour)
)`;
