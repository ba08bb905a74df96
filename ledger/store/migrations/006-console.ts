export const consoleIndexes = `
create index waits_by_deadline on waits (status, deadline_at, position, kind, task_id);
create index reviews_by_deadline on reviews (status, deadline_at, position, task_id);
create index alerts_open on alerts (position) where acknowledged_by is null;
create index tasks_by_starter on tasks (started_by, position);
create index journal_by_type on journal (type, position, actor, at);
create index journal_by_actor on journal (actor, position, at);
create index journal_by_time on journal (at, position)`;
