export const models = `
create table model_calls (
  task_id text not null references tasks (id),
  seq integer not null,
  identity text not null,
  fingerprint text not null,
  model_id text,
  answer_ref text,
  taken integer not null,
  tokens bigint not null,
  room integer,
  created_at bigint not null,
  primary key (task_id, seq)
);
create index model_calls_by_day on model_calls (identity, created_at, tokens);
`;
