export const people = `
create table sessions (
  position $serial,
  id text not null unique,
  hash text not null unique,
  subject text not null,
  key_id text references api_keys (id),
  roles text not null,
  group_names text not null,
  created_at bigint not null,
  expires_at bigint not null
);
create index sessions_by_expiry on sessions (expires_at);

create table sign_in_links (
  hash text primary key,
  key_id text not null references api_keys (id),
  expires_at bigint not null
);

create table voter_groups (
  task_id text not null references tasks (id),
  subject text not null,
  group_names text not null,
  primary key (task_id, subject)
);

create table channels (
  name text primary key,
  terms text not null,
  cursors text not null,
  seen_at bigint not null
);

create table notifications (
  position $serial,
  id text not null unique,
  channel text not null,
  event text not null,
  about_id text,
  task_id text,
  identity text,
  version text,
  status text not null,
  due_at bigint not null,
  round integer not null,
  attempts integer not null,
  error text,
  created_at bigint not null
);
create index notifications_due on notifications (status, due_at);
create index notifications_by_task on notifications (task_id, position);

create table tallies (
  name text primary key,
  revision integer not null,
  state text not null
);
create index alerts_open_by_kind on alerts (kind) where acknowledged_by is null`;
