import { proxyActivities } from '@temporalio/workflow';
import type { CertifyActivities } from '../domain/protocol.ts';

const DAY_MS = 86_400_000;
const STORE_MS = 60_000;

/** Runs an agent version's critical cases, one activity each. The store knows which is next. */
export async function certify(id: string, caseMs: number): Promise<void> {
  const { runCase } = proxyActivities<CertifyActivities>({
    startToCloseTimeout: Math.min(caseMs, DAY_MS) + STORE_MS,
    heartbeatTimeout: '5s',
    retry: { initialInterval: 200, maximumInterval: 5000 },
  });
  for (let isDue = true; isDue; ) isDue = await runCase(id);
}
