export const outsideAgents = `
create table outside_keys (
  key_id text primary key references api_keys (id),
  agent text not null,
  use_case text not null,
  task_id text
);

create table outside_calls (
  position $serial,
  step_id text not null unique,
  task_id text not null references tasks (id),
  key_id text not null references api_keys (id),
  digest text
);
create index outside_calls_by_digest on outside_calls (digest, position);
`;
