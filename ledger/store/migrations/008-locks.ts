/** What is in flight at the upgrade holds its resource from then on. Only outside agents need the older times of ending. */
export const locks = `
alter table tasks add column root_id text;
with recursive
  links (id, above) as (
    select id, parent_id from tasks where parent_id is not null
    union all
    select tasks.id, steps.task_id from tasks join steps on steps.id = tasks.applies
  ),
  roots (id, root) as (
    select links.id, links.above from links join tasks on tasks.id = links.above
      where tasks.parent_id is null and tasks.applies is null
    union all
    select links.id, roots.root from links join roots on roots.id = links.above
  )
update tasks set root_id = roots.root from roots where roots.id = tasks.id;
create index tasks_by_root on tasks (root_id) where root_id is not null;

alter table steps add column lock_state text;
alter table steps add column locked_resource text;
update steps set lock_state = 'held', locked_resource = resource_digest
  where is_open = 1
    and (state = 'verify' or id in (select step_id from operations where status in ('sending', 'unknown')));
create index steps_with_locks on steps (task_id, lock_state) where lock_state is not null;
create index steps_by_lock on steps (locked_resource, lock_state, created_at) where locked_resource is not null;

alter table steps add column same_call_digest text;
create index steps_by_same_call on steps (same_call_digest, created_at) where same_call_digest is not null;

alter table tasks add column ended_at bigint;
update tasks set ended_at = (select min(at) from journal where chain = 'task:' || tasks.id and type = 'task.' || tasks.status)
  where id in (select task_id from outside_keys);
alter table steps add column closed_at bigint;
update steps set closed_at = (
    select min(at) from journal
    where chain = 'task:' || steps.task_id and type in ('step.verified', 'step.unverified') and data like '%' || steps.id || '%'
  )
  where task_id in (select task_id from outside_calls)`;
