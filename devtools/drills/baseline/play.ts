import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { bundleWorkflowCode, DefaultLogger } from '@temporalio/worker';
import { messageOf } from '../../../domain/errors.ts';
import { TaskStatus } from '../../../domain/words.ts';
import { type Played, playRounds, type Script, startTarget } from '../play.ts';
import type { Engine } from '../round.ts';
import type { PlainScenario } from '../scenarios/scenario.ts';
import type { Site } from '../stack/site.ts';
import { startDrillTemporal } from '../stack/site.ts';
import { Workers } from '../stack/workers.ts';

const QUEUE = 'baseline';
const beside = (file: string): string => fileURLToPath(new URL(file, import.meta.url));

/** The same scenarios, target and auditor, with plain Temporal in Palier's place. */
export async function playBaseline(site: Site, script: Script, scenarios: readonly PlainScenario[]): Promise<Played> {
  const { target, workerEnv } = await startTarget(site);
  const { server, client } = await startDrillTemporal(site);
  const bundle = join(site.dir, 'baseline.js');
  const workflowsPath = beside('./workflow.js');
  await writeFile(bundle, (await bundleWorkflowCode({ workflowsPath, logger: new DefaultLogger('ERROR') })).code);

  const statuses = new Map<string, TaskStatus>();
  const engine: Engine = {
    workers: new Workers(site, [beside('./worker.js'), server.address, QUEUE, bundle], workerEnv),
    async start({ id, plan }) {
      const options = { workflowId: id, taskQueue: QUEUE, args: [plan], workflowTaskTimeout: 5000 };
      const workflow = await client.workflow.start('plainTask', options);
      statuses.set(id, 'running');
      workflow
        .result()
        .then((status) => statuses.set(id, TaskStatus.parse(status)))
        .catch((error) => site.log(`${id}: ${messageOf(error)}`));
    },
    unfinished: async (ids) => ids.filter((id) => statuses.get(id) === 'running'),
  };
  return playRounds(site, script, scenarios, {
    target,
    engine,
    run: (scenario, round) => scenario.run(round),
    read: async () => ({ tasks: [...statuses].map(([id, status]) => ({ id, status })) }),
  });
}
