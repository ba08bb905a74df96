export const origins = `
alter table tasks add column untrusted text;
alter table steps add column origins_ref text;
alter table messages add column origin text;

create table user_messages (
  position $serial,
  task_id text not null references tasks (id),
  text_ref text not null,
  origin text not null,
  unique (task_id, text_ref)
)`;
