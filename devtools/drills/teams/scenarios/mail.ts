import { groupBy } from '../../audit/stories.ts';
import { allPages } from '../../waiting.ts';
import type { AgentScript } from '../model.ts';
import { DONE, look, PEER, send } from '../moves.ts';
import type { TeamScenario } from '../round.ts';

const MESSAGES_PER_TASK = 20;
const NAMES = Array.from({ length: 10 }, (_, at) => `p${at}`);
/** The first three leave early, after these shares of the others' sends. The first two of them fail. */
const EARLY_SHARES = [0.3, 0.5, 0.7];
const FAILING = 2;
const GAVE_UP = 'gave_up';
/** A leaver's last decision takes this long, so that mail crosses with it. */
const LEAVING_MS = 400;

function quotasOf(total: number): number[] {
  const early = EARLY_SHARES.map((share) => Math.ceil((share * total) / NAMES.length));
  const rest = total - early.reduce((sum, quota) => sum + quota);
  const stayers = NAMES.length - early.length;
  return [...early, ...Array.from({ length: stayers }, (_, at) => Math.floor((rest + at) / stayers))];
}

export const teamMail: TeamScenario = {
  name: 'team-mail',
  summary: 'Kill workers while ten agents exchange messages and three of them leave early',
  async run(round) {
    const { api, site } = round.theatre;
    const total = round.size * MESSAGES_PER_TASK;
    const sending = new Set(NAMES);
    const leaving = new Set<string>();

    // Every decision writes the IDs of its new mail into what it does, so the API shows what the agent received.
    const scriptOf = (name: string, quota: number, place: number): AgentScript => {
      const others = NAMES.filter((other) => other !== name);
      const draws = Array.from({ length: quota }, () => round.random.shuffled(others));
      return async ({ steps, messages }) => {
        const receipt = messages.flatMap(({ id, isNew }) => (isNew ? [id] : [])).join(' ');
        const sends = steps.filter(({ call }) => call === 'send_message');
        // After a few refusals it writes only to those who stay, so that most messages are stored.
        const isWary = sends.filter(({ code }) => code).length >= EARLY_SHARES.length;
        const to = draws[sends.length]?.find((other) => !(isWary && leaving.has(other)));
        if (to) return send(to, `Number ${sends.length}. ${receipt}`);

        sending.delete(name);
        if (place < FAILING) {
          await site.clock.pause(LEAVING_MS);
          leaving.add(name);
          return { fail: GAVE_UP, detail: `I give up. ${receipt}` };
        }
        if (receipt) return look({ receipt });
        const isEarly = place < EARLY_SHARES.length;
        if (isEarly) leaving.add(name);
        return isEarly || sending.size === 0 ? DONE : { call: 'wait_for_message', input: { timeoutMs: 1000 } };
      };
    };

    quotasOf(total).forEach((sends, at) => {
      const name = String(NAMES[at]);
      round.cast(`${round.id}/${name}`, scriptOf(name, sends, at), {
        sends,
        ...(at < FAILING ? { code: GAVE_UP } : {}),
      });
    });
    round.killAmong(total);
    await round.play([{ id: round.id, tasks: NAMES.map((id) => ({ id, agent: PEER })) }]);

    const mail = (await allPages(api.messages.list)).filter(({ from }) => from.startsWith(`${round.id}/`));
    const fates = [...groupBy(mail, ({ status }) => status)].map(([status, { length }]) => `${length} ${status}`);
    round.note(`${total} messages: ${[...fates, `${total - mail.length} not stored`].join(', ')}`);
  },
};
