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
)`;
