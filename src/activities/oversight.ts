import type { CertifyActivities, UpkeepActivities } from '../domain/protocol.ts';
import type { Line } from '../signals/line.ts';
import { upkeep } from '../signals/upkeep.ts';
import { runCase } from './certify.ts';
import { guarded } from './guarded.ts';
import type { ServedAgent } from './served-agent.ts';

export function createCertifyActivities(served: ServedAgent): CertifyActivities {
  return { runCase: (id) => guarded(served.log, {}, () => runCase(served, id)) };
}

export function createUpkeepActivities(line: Line): UpkeepActivities {
  return { upkeep: () => guarded(line.log, {}, () => upkeep(line)) };
}
