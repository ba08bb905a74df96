import { createJiti } from 'jiti';
import cleanEnvironment from './global-environment.js';
import stopServers from './global-teardown.js';

/** Starts one Temporal and one PostgreSQL for the whole run. They are loaded from source, so no build is needed. */
export default async function startServers() {
  cleanEnvironment();
  const jiti = createJiti(import.meta.url);
  const { findTemporalCli, startTemporal } = await jiti.import('../../devtools/stack/temporal.ts');
  const { startPostgres } = await jiti.import('../../devtools/stack/postgres.ts');

  // Temporal is written in Go. Collecting its garbage less often saves a fifth of its processor time.
  process.env.GOGC = '400';
  process.env.TEMPORAL_CLI = await findTemporalCli();
  const outcomes = await Promise.allSettled([
    // By default Temporal may hold a short timer back for a second, and a deletion for half a minute.
    startTemporal({
      dynamicConfig: {
        'history.timerProcessorMaxTimeShift': '"100ms"',
        'history.transferProcessorUpdateAckInterval': '"1s"',
      },
    }),
    startPostgres({ fsync: false }),
  ]);
  const [temporal, postgres] = outcomes.map((outcome) => outcome.value);
  globalThis.testServers = [temporal, postgres].filter(Boolean);

  const failed = outcomes.find((outcome) => outcome.status === 'rejected');
  if (failed) {
    await stopServers();
    throw failed.reason;
  }
  process.env.TEST_TEMPORAL_ADDRESS = temporal.address;
  process.env.TEST_POSTGRES_URL = postgres.url;
}
