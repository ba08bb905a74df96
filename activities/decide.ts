import type { Known } from '../config/agent.ts';
import { checkDecision } from '../config/decision.ts';
import type { CheckedDecision } from '../domain/decision.ts';
import { offeredTools } from '../domain/manifest.ts';
import type { Outcome } from '../domain/outcome.ts';
import { recordDecision, recordUnreachable } from '../ledger/tasks/decisions.ts';
import { isDue } from '../ledger/tasks/job.ts';
import { decideByModel } from './decide-by-model.ts';
import { type Deciding, type Onward, storeDecision } from './head-start.ts';
import { invoke } from './invoke.ts';
import { begin, type ServedAgent } from './served-agent.ts';
import { readSituation } from './situation.ts';

async function ask({ agent, manifest }: ServedAgent, known: Known): Promise<Outcome<CheckedDecision>> {
  const tools = offeredTools(manifest.tools);
  const answer = await invoke(
    async (signal) => checkDecision(agent, await agent.decide({ ...known, tools, signal })),
    manifest.limits.decisionMs,
  );
  return answer.kind === 'abstained'
    ? { kind: 'answered', value: { abstain: answer.reason, detail: answer.message } }
    : answer;
}

export async function decide(served: ServedAgent, target: Deciding): Promise<Onward> {
  if (served.agent.model) return decideByModel(served, target);
  const { taskId, at } = target;
  const { result: shown, next } = await begin(served, taskId, (change, due) =>
    isDue(due, 'decide', at) ? readSituation(change) : undefined,
  );
  if (!shown) return next;

  const answer = await ask(served, shown.known);
  return storeDecision(served, target, answer.kind === 'answered' ? answer.value : undefined, async (change, due) => {
    if (!isDue(due, 'decide', at)) return;
    if (answer.kind === 'answered') return recordDecision(change, answer.value, shown);
    const code = answer.kind === 'lost' && answer.code === 'timeout' ? 'timeout' : 'agent_error';
    served.log.warn({ taskId, code, cause: change.mask(answer.message) }, 'The agent could not decide');
    return recordUnreachable(change, code, answer.message);
  });
}
