import { type Command, InvalidArgumentError } from 'commander';

const DEFAULT_PORT = 7400;
const CONFIG_HELP = 'the config file (default: palier.config.ts, .js or .mjs in this folder)';

function wholeNumber(min: number, max: number): (text: string) => number {
  return (text) => {
    if (/^\d+$/.test(text) && Number(text) >= min && Number(text) <= max) return Number(text);
    throw new InvalidArgumentError(`It must be a whole number from ${min} to ${max}.`);
  };
}

const port = wholeNumber(0, 65_535);
const duration = (min: number) => wholeNumber(min, 86_400_000);

/** The commands that run until they are stopped. */
export function addProcessCommands(program: Command): void {
  program
    .command('serve')
    .description('Serve the HTTP API')
    .option('--host <address>', 'the address to listen on', '127.0.0.1')
    .option('--port <number>', 'the port to listen on; 0 takes a free one', port, DEFAULT_PORT)
    .action(async (options) => (await import('./serve.ts')).serve(options));

  program
    .command('worker')
    .description("Run the tasks of a config's agents")
    .option('--config <file>', CONFIG_HELP)
    .option('--health-port <number>', 'answer GET /healthz on this port; 0 takes a free one', port)
    .option('--health-host <address>', 'the address of the health port', '127.0.0.1')
    .option('--concurrency <number>', 'calls at once for each agent version (default: 100)', wholeNumber(1, 100_000))
    .option('--drain-ms <number>', 'how long calls in flight may take after a stop (default: 30000)', duration(0))
    .option('--sweep-ms <number>', 'how often the sweep runs, in whole seconds (default: 5000)', duration(1000))
    .action(async (options) => (await import('./worker.ts')).work(options));
}
