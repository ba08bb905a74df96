import { Context } from '@temporalio/activity';
import { NativeConnection, Worker } from '@temporalio/worker';
import { READY } from '../stack/workers.ts';
import { type Call, send } from '../target/caller.ts';

// The baseline's worker process. Its arguments are Temporal's address, the task queue and the workflow bundle.

const [address = '', taskQueue = '', codePath = ''] = process.argv.slice(2);

async function sendWithHeartbeats(call: Call): Promise<unknown> {
  const activity = Context.current();
  const heartbeat = setInterval(() => activity.heartbeat(), 400);
  try {
    return await send(call, activity.cancellationSignal);
  } finally {
    clearInterval(heartbeat);
  }
}

const worker = await Worker.create({
  connection: await NativeConnection.connect({ address }),
  taskQueue,
  workflowBundle: { codePath },
  activities: { send: sendWithHeartbeats },
  stickyQueueScheduleToStartTimeout: '1s',
  maxHeartbeatThrottleInterval: 400,
});
console.log(READY);
await worker.run();
