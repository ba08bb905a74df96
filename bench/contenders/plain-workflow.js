import { proxyActivities, proxyLocalActivities } from '@temporalio/workflow';

const options = { startToCloseTimeout: '1m' };
const { callTool } = proxyActivities(options);

/** An agent as one would first write it on Temporal: an activity to decide, and one to call. */
export async function agent(run, isLocal) {
  const { decide } = (isLocal ? proxyLocalActivities : proxyActivities)(options);
  for (let at = 0; ; at += 1) {
    const decision = await decide(run, at);
    if (!decision.call) return;
    await callTool(decision.input);
  }
}
