import { z } from 'zod';
import { RunPlan } from '../../domain/requests.ts';
import { ROUTES } from '../../domain/routes.ts';
import { isFailure } from '../../domain/team.ts';
import type { TaskSummary } from '../../domain/views.ts';
import { switchFlag } from '../fields.ts';
import { brief, table, toSeconds } from '../layout.ts';
import { command } from '../route-command.ts';
import { quoted, tell } from '../terminal.ts';
import { waitFor } from './tasks.ts';

const { plans, messages } = ROUTES;

function planFailure(tasks: readonly TaskSummary[]): string | false {
  const failed = tasks.filter(({ status }) => isFailure(status)).map(({ id, status }) => `${id} (${status})`);
  return failed.length > 0 && `The plan did not succeed: ${failed.join(', ')}.`;
}

export const planCommands = [
  command(plans.run, {
    fields: z.strictObject({
      file: z.string().meta({ title: 'file', description: 'the plan, in YAML or JSON' }),
      id: RunPlan.shape.id.describe("an ID in place of the file's, which makes the command safe to repeat"),
      wait: switchFlag('wait until every task has ended'),
    }),
    positional: ['file'],
    async run({ api, fields: { file, id, wait } }) {
      const plan = await (await import('../plan-file.ts')).readPlanFile(file);
      const client = await api();
      const started = await client.plans.run({ ...plan, id: id ?? plan.id });
      if (!wait) return started;

      tell([`Waiting for every task of the plan ${started.id} to end.`]);
      for (const task of started.tasks) await waitFor(client, task.id, { until: 'ended' });
      const { items } = await client.tasks.list({ plan: started.id, limit: started.tasks.length });
      return { id: started.id, tasks: items.reverse() };
    },
    view: ({ id, tasks }) => [
      ...table(tasks, {
        task: (task) => task.id,
        status: (task) => task.status,
        agent: (task) => task.agent,
        objective: (task) => brief(task.objective),
      }),
      '',
      `To see every step: palier task tree ${quoted(id)}`,
    ],
    failure: ({ tasks }, { wait = false }) => wait && planFailure(tasks),
  }),
];

export const messageCommands = [
  command(messages.list, {
    columns: {
      id: (mail) => mail.id,
      status: (mail) => mail.status,
      from: (mail) => mail.from,
      to: (mail) => mail.to,
      sent: (mail) => toSeconds(mail.sentAt),
      reason: (mail) => mail.reason,
      message: (mail) => brief(mail.message),
    },
  }),
];
