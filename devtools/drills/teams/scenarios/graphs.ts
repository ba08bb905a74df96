import type { Random } from '../../random.ts';
import type { AgentScript } from '../model.ts';
import { delegate, inTurn, WAIT_FOR_TASKS, write } from '../moves.ts';
import type { TeamPlan, TeamRound, TeamScenario } from '../round.ts';

const GRAPHS_PER_TASK = 2;
const MAX_TASKS = 30;
const GAVE_UP = 'gave_up';

interface GraphTask {
  id: string;
  after: string[];
  onPrerequisiteFailure: 'fail' | 'run';
  act: 'answers' | 'writes' | 'fails';
  /** A prerequisite fails, and it has not chosen to run anyway. */
  isDoomed: boolean;
}

function fails({ act, isDoomed }: GraphTask): boolean {
  return isDoomed || act === 'fails';
}

/** Each task comes after up to three earlier ones. One in ten fails, and one in twenty writes. */
function drawGraph(random: Random, size: number): GraphTask[] {
  const graph: GraphTask[] = [];
  while (graph.length < size) {
    const before = random.shuffled(graph).slice(0, random.between(0, 3));
    const onPrerequisiteFailure = random.pick(['fail', 'run'] as const);
    const lot = random.between(1, 20);
    graph.push({
      id: `t${graph.length}`,
      after: before.map(({ id }) => id),
      onPrerequisiteFailure,
      act: lot <= 2 ? 'fails' : lot === 3 ? 'writes' : 'answers',
      isDoomed: onPrerequisiteFailure === 'fail' && before.some(fails),
    });
  }
  return graph;
}

function castGraph(round: TeamRound, under: string, graph: readonly GraphTask[]): void {
  // No two decisions give the same answer, so a dependant that was shown one which did not count is found out.
  let answers = 0;
  const answer: AgentScript = ({ taskId }) => ({ done: `Answer ${++answers}, of ${taskId}` });
  for (const { id, after, act, isDoomed } of graph) {
    const taskId = `${under}/${id}`;
    const script = { answers: answer, writes: inTurn(write(taskId), answer), fails: inTurn({ fail: GAVE_UP }) }[act];
    const code = isDoomed ? 'prerequisite_failed' : act === 'fails' && GAVE_UP;
    const role = { graph: { after: after.map((name) => `${under}/${name}`), isDoomed }, ...(code ? { code } : {}) };
    round.cast(taskId, script, role, act === 'writes' && !isDoomed ? 'once' : 'never');
  }
}

function edgesOf({ after, onPrerequisiteFailure }: GraphTask) {
  return after.length > 0 ? { after, onPrerequisiteFailure } : {};
}

function asPlan(round: TeamRound, id: string, graph: readonly GraphTask[]): TeamPlan {
  castGraph(round, id, graph);
  return { id, tasks: graph.map((task) => ({ id: task.id, ...edgesOf(task) })) };
}

function asDelegations(round: TeamRound, id: string, graph: readonly GraphTask[]): TeamPlan {
  castGraph(round, `${id}/lead`, graph);
  const delegations = graph.map((task) => delegate(task.id, edgesOf(task)));
  const ending = { done: 'Finished', accept: graph.filter(fails).map((task) => task.id) };
  round.cast(`${id}/lead`, inTurn(...delegations, WAIT_FOR_TASKS, ending), { accepts: true });
  return { id, tasks: [{ id: 'lead' }] };
}

export const teamGraphs: TeamScenario = {
  name: 'team-graphs',
  summary: 'Kill workers while random graphs of tasks run, as plans and as delegations',
  async run(round) {
    const { random } = round;
    // Most graphs are small, which is cheaper. Every 25th is of the full size.
    const sizeOf = (at: number): number =>
      at % 25 === 0 ? MAX_TASKS : Math.min(random.between(2, MAX_TASKS), random.between(2, MAX_TASKS));
    const graphs = Array.from({ length: round.size * GRAPHS_PER_TASK }, (_, at) => drawGraph(random, sizeOf(at)));
    const plans = graphs.map((graph, at) => (at % 3 === 1 ? asDelegations : asPlan)(round, `${round.id}.${at}`, graph));
    const tasks = graphs.flat();
    round.killAmong(tasks.filter(({ isDoomed }) => !isDoomed).length);
    await round.play(plans);
    round.note(`${graphs.length} graphs of ${tasks.length} tasks, of which ${tasks.filter(fails).length} were to fail`);
  },
};
