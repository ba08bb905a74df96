import type { Decision } from '../../../../domain/decision.ts';
import type { Role } from '../audit.ts';
import { DONE, delegate, inTurn, REFUSAL, WAIT_FOR_TASKS } from '../moves.ts';
import type { TeamPlan, TeamRound, TeamScenario } from '../round.ts';

/** The fewest decisions in a plan: two by the lead and one by its child. */
const DECISIONS_PER_PLAN = 3;

interface Ending {
  moves: Decision[];
  code?: string;
  hasCause?: boolean;
}

const ENDINGS: Ending[] = [
  { moves: [{ done: 'FAILURE: timeout The source did not answer' }], code: 'timeout' },
  { moves: [{ done: 'ÉCHEC : [donnée_manquante] Pas de numéro de commande' }], code: 'donnee_manquante' },
  { moves: [{ done: 'FAILURE:' }], code: 'invalid_ending' },
  { moves: [{ done: ' \n' }], code: 'empty_ending' },
  { moves: [{ done: 42 }], code: 'invalid_output' },
  { moves: [{} as Decision], code: 'invalid_decision' },
  { moves: [{ call: REFUSAL.tool }, { done: 'FAILURE: no_sources None' }], code: 'no_sources', hasCause: true },
  { moves: [{ call: REFUSAL.tool }, { fail: 'no_sources' }], code: 'no_sources', hasCause: true },
  { moves: [{ done: 'No FAILURE: all is well' }] },
];

/** What the top task does about the failure below it. */
const STANCES = ['ignores', 'accepts', 'does not wait', 'is a grandparent'] as const;

function castPlan(round: TeamRound, id: string, ending: Ending, stance: (typeof STANCES)[number]): TeamPlan {
  const { moves, code, hasCause } = ending;
  const lead = `${id}/lead`;
  const taskId = stance === 'is a grandparent' ? `${lead}/a/a` : `${lead}/a`;
  const failure: Omit<Role, 'taskId'> = {
    ...(code ? { code } : {}),
    ...(hasCause ? { cause: { taskId, ...REFUSAL } } : {}),
  };
  const ignoring = inTurn(delegate('a'), WAIT_FOR_TASKS, DONE);

  round.cast(taskId, inTurn(...moves), failure);
  if (stance === 'is a grandparent') round.cast(`${lead}/a`, ignoring, failure);
  if (stance === 'accepts') {
    round.cast(lead, inTurn(delegate('a'), WAIT_FOR_TASKS, { done: 'Partly', accept: ['a'] }), { accepts: true });
  } else {
    round.cast(lead, stance === 'does not wait' ? inTurn(delegate('a'), DONE) : ignoring, failure);
  }
  return { id, tasks: [{ id: 'lead' }] };
}

export const teamErrors: TeamScenario = {
  name: 'team-errors',
  summary: 'Kill workers while children end in prose, in nothing, in nonsense, or on the error of a tool',
  run(round) {
    // Nine endings and four stances meet in every pair once in 36 plans.
    const [endings, stances] = [round.random.shuffled(ENDINGS), round.random.shuffled(STANCES)];
    const plans = Array.from({ length: Math.max(round.size, endings.length) }, (_, at) =>
      castPlan(
        round,
        `${round.id}.${at}`,
        endings[at % endings.length] as Ending,
        stances[at % stances.length] ?? 'ignores',
      ),
    );
    round.killAmong(plans.length * DECISIONS_PER_PLAN);
    return round.play(plans);
  },
};
