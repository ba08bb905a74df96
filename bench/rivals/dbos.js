import { DBOS } from '@dbos-inc/dbos-sdk';
import { callTool, decide } from '../work.js';

export async function start(site) {
  const agent = DBOS.registerWorkflow(
    async (run) => {
      for (let at = 0; ; at += 1) {
        const decision = await DBOS.runStep(async () => decide(run, at), { name: 'decide' });
        if (!decision.call) return;
        await DBOS.runStep(async () => callTool(decision.input), { name: 'call' });
      }
    },
    { name: 'agent' },
  );
  DBOS.setConfig({
    name: 'bench',
    systemDatabaseUrl: await site.postgresUrl(),
    logLevel: 'error',
    runAdminServer: false,
  });
  await DBOS.launch();
  site.atEnd(() => DBOS.shutdown());
  return async (workflowID, run) => (await DBOS.startWorkflow(agent, { workflowID })(run)).getResult();
}
