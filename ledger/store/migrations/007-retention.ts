export const retention = `
alter table tasks add column pruned_at bigint;
create index tasks_to_prune on tasks (updated_at) where pruned_at is null and wake_at is null`;
