import { LIMITS } from '../domain/limits.ts';
import { splitAgentName } from '../domain/words.ts';
import { startPlan } from '../ledger/task/start.ts';
import { listMail } from '../ledger/views/messages.ts';
import { listTasks } from '../ledger/views/tasks.ts';
import { requireInScope } from './caller.ts';
import type { Handlers } from './handler.ts';

export const plans: Handlers<'plans'> = {
  async run({ ledger, caller }, plan) {
    for (const { agent } of plan.tasks) requireInScope(caller, splitAgentName(agent).identity);
    const id = await startPlan(ledger, caller, plan);
    const { items } = await listTasks(ledger, caller, { plan: id, limit: LIMITS.pageSize });
    return { id, tasks: items.reverse() };
  },
};

export const messages: Handlers<'messages'> = {
  list: ({ ledger, caller }, filter) => listMail(ledger, caller, filter),
};
