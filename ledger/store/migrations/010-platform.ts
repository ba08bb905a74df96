export const platform = `
alter table tasks add column workflow_id text;
alter table tasks add column tool text;
alter table tasks add column traceparent text;

alter table api_keys add column public_key text;
create unique index api_keys_by_public_key on api_keys (public_key);

insert into leases (name, holder, expires_at) values ('traces', '', 0)`;
