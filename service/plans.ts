import { LIMITS } from '../domain/limits.ts';
import { splitAgentName } from '../domain/words.ts';
import { startPlan } from '../ledger/tasks/start.ts';
import { listTasks } from '../ledger/tasks/views.ts';
import { requireInScope } from '../ledger/viewer.ts';
import type { Handlers } from './caller.ts';

export const plans: Handlers<'plans'> = {
  async run({ ledger, caller }, plan) {
    for (const { agent } of plan.tasks) requireInScope(caller, splitAgentName(agent).identity);
    const id = await startPlan(ledger, caller, plan);
    const { items } = await listTasks(ledger, caller, { plan: id, limit: LIMITS.pageSize });
    return { id, tasks: items.reverse() };
  },
};
