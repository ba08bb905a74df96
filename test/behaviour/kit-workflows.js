import { ApplicationFailure, continueAsNew, executeChild, workflowInfo } from '@temporalio/workflow';
import { governedCall, runTask, undoCall } from 'palier/workflow';

export { runTask };

/** Makes the moves in order, and gives what came of each. */
export async function play(moves, outcomes = []) {
  const { attempt } = workflowInfo();
  for (const [at, move] of moves.entries()) {
    if (move === 'continue') return continueAsNew(moves.slice(at + 1), outcomes);
    if (move === 'fail once') {
      if (attempt === 1) throw ApplicationFailure.retryable('Once');
    } else if (move === 'undo') outcomes.push(await undoCall(outcomes.at(-1).id));
    else if (move.undo) outcomes.push(await undoCall(move.undo));
    else if (move === 'date') outcomes.push(await governedCall({ tool: 'move', input: { at: new Date() } }));
    else if (Array.isArray(move)) outcomes.push(...(await executeChild(play, { args: [move] })));
    else outcomes.push(await (move.tool ? governedCall : runTask)(move));
  }
  return outcomes;
}
