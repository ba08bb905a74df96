import { Context } from '@temporalio/activity';
import type { CertifyActivities, UpkeepActivities } from '../domain/protocol.ts';
import type { Line } from '../signals/line.ts';
import { upkeep } from '../signals/upkeep.ts';
import { HEARTBEAT_EVERY_MS } from './activities.ts';
import { runCase } from './certify.ts';
import type { ServedAgent } from './served-agent.ts';

function beating<Result>(work: () => Promise<Result>): Promise<Result> {
  const activity = Context.current();
  const heartbeat = setInterval(() => activity.heartbeat(), HEARTBEAT_EVERY_MS);
  return work().finally(() => clearInterval(heartbeat));
}

export function createCertifyActivities(served: ServedAgent): CertifyActivities {
  return { runCase: (id) => beating(() => runCase(served, id)) };
}

export function createUpkeepActivities(line: Line): UpkeepActivities {
  return { upkeep: () => beating(() => upkeep(line)) };
}
