// The team's own Temporal worker. Only the plugin is Palier's.
import { fileURLToPath } from 'node:url';
import { NativeConnection, Worker } from '@temporalio/worker';
import { palierPlugin } from 'palier/temporal';

const worker = await Worker.create({
  connection: await NativeConnection.connect({ address: process.env.TEMPORAL_ADDRESS }),
  taskQueue: 'orders',
  workflowsPath: fileURLToPath(new URL('./workflows.js', import.meta.url)),
  plugins: [palierPlugin({ url: process.env.PALIER_URL, apiKey: process.env.PALIER_API_KEY })],
});
console.log('The order worker is ready');
await worker.run();
