import type { AgentScript } from '../model.ts';
import { DONE, delegate, inTurn, look, send, WAIT_FOR_TASKS } from '../moves.ts';
import type { TeamPlan, TeamRound, TeamScenario } from '../round.ts';

const code = 'loop_detected';
/** The fewest decisions that any case makes. */
const DECISIONS_PER_CASE = 3;

function cycle(length: number): AgentScript {
  return ({ steps }) => look({ page: steps.length % length });
}

/** Answers every message with a new one, until Palier says that the other was stopped. */
function bounce(other: string, opens: boolean): AgentScript {
  return ({ steps, messages }) => {
    const notice = messages.at(-1)?.error;
    if (notice) return { fail: notice.code };
    const sent = steps.filter(({ call }) => call === 'send_message').length;
    return sent < messages.length + Number(opens) ? send(other, `Thank you, ${sent}`) : { call: 'wait_for_message' };
  };
}

/** Gives the tasks of the plan `id` their scripts. */
type Case = (round: TeamRound, id: string) => TeamPlan['tasks'];

function alone(script: AgentScript, warnings: number, isStopped: boolean): Case {
  return (round, id) => {
    round.cast(`${id}/a`, script, { loop: { warnings, isStopped }, ...(isStopped ? { code } : {}) });
    return [{ id: 'a' }];
  };
}

const CASES: Case[] = [
  // Each call of a cycle is warned of once.
  ...[1, 2, 3].map((length) => alone(cycle(length), length, true)),
  alone(inTurn(...[1, 2, 3, 4].map((page) => look({ page })), DONE), 0, false),
  alone(({ steps }) => (steps.length < 4 ? { call: 'poll' } : DONE), 0, false),
  alone(({ steps }) => (steps.some(({ isWarned }) => isWarned) ? DONE : look({})), 1, false),
  (round, id) => {
    round.cast(`${id}/lead`, inTurn(delegate('a'), WAIT_FOR_TASKS, DONE), { code });
    round.cast(`${id}/lead/a`, cycle(1), { code, loop: { warnings: 1, isStopped: true } });
    return [{ id: 'lead' }];
  },
  (round, id) => {
    round.cast(`${id}/a`, bounce('b', true), { code, loop: { warnings: 1, isStopped: true } });
    round.cast(`${id}/b`, bounce('a', false), { code, loop: { warnings: 1, isStopped: false } });
    return [{ id: 'a' }, { id: 'b' }];
  },
];

export const teamLoops: TeamScenario = {
  name: 'team-loops',
  summary: 'Kill workers while agents repeat a call, go round in cycles, or bounce messages',
  run(round) {
    const cases = Array.from({ length: Math.ceil(round.size / CASES.length) }, () => round.random.shuffled(CASES));
    const plans = cases
      .flat()
      .map((cast, at) => ({ id: `${round.id}.${at}`, tasks: cast(round, `${round.id}.${at}`) }));
    round.killAmong(plans.length * DECISIONS_PER_CASE);
    return round.play(plans);
  },
};
