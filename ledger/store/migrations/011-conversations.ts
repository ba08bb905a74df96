export const conversations = `
alter table tasks add column session text;
alter table tasks add column is_session_over integer not null default 0;
alter table tasks add column queue_length integer not null default 0;
alter table tasks add column is_interjected integer not null default 0;
alter table tasks add column state_ref text;
create index tasks_by_session on tasks (key_id, session, position) where session is not null;

alter table steps add column is_withdrawn integer not null default 0;
alter table messages add column before_step integer;

create table queued_calls (
  position $serial,
  id text not null unique,
  task_id text not null references tasks (id),
  key_id text not null references api_keys (id),
  fingerprint text not null,
  tool text not null,
  input_ref text not null,
  digest text,
  status text not null,
  step_id text,
  error_code text,
  error_ref text
);
create index queued_calls_by_task on queued_calls (task_id, status, position);
create index queued_calls_by_digest on queued_calls (digest, status);

create table idempotency_keys (
  digest text primary key,
  call_digest text not null,
  call_id text not null
)`;
