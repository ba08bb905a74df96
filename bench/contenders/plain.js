import { fileURLToPath } from 'node:url';
import { bundleWorkflowCode, DefaultLogger, NativeConnection, Worker } from '@temporalio/worker';
import { POLLERS } from '../../dist/worker/worker.js';
import { callTool, decide } from '../work.js';

let bundle;

export async function start(site, { isLocal }) {
  const workflowsPath = fileURLToPath(new URL('./plain-workflow.js', import.meta.url));
  bundle ??= await bundleWorkflowCode({ workflowsPath, logger: new DefaultLogger('ERROR') });
  const taskQueue = `plain-${isLocal}`;
  const connection = await NativeConnection.connect({ address: site.temporalAddress });
  const activities = { decide: async (run, at) => decide(run, at), callTool: async (input) => callTool(input) };
  const worker = await Worker.create({ connection, taskQueue, workflowBundle: bundle, activities, ...POLLERS });
  const running = worker.run().catch(site.fail);
  site.atEnd(async () => {
    worker.shutdown();
    await running;
    await connection.close();
  });
  return (workflowId, run) => site.temporal.workflow.execute('agent', { workflowId, taskQueue, args: [run, isLocal] });
}
