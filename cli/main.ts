import { Command } from 'commander';
import { VERSION } from '../domain/version.ts';
import { addApiCommands } from './api.ts';
import { addDrillCommand } from './drill.ts';
import { reportFailure } from './failure.ts';
import { addMcpCommand } from './mcp.ts';
import { addProcessCommands } from './processes.ts';
import { addReplayCommand } from './replay.ts';
import { flushed, ignoreClosedPipes } from './terminal.ts';

// Each command loads its heavy modules inside its action, so that the others start quickly.
const program = new Command('palier')
  .description('Run AI agents on Temporal, with a policy, approvals and a journal between them and real systems.')
  .version(VERSION)
  .enablePositionalOptions()
  .addHelpText('after', '\nNew here? Run "palier init" in an empty folder. Each command has its own --help.')
  .exitOverride()
  .configureOutput({ outputError: () => {} });

addProcessCommands(program.commandsGroup('Set up and run:'));
addMcpCommand(program);
addReplayCommand(program);
addDrillCommand(program);
addApiCommands(program.commandsGroup('Use Palier:'));
program.commandsGroup('Other commands:');

ignoreClosedPipes();
try {
  await program.parseAsync();
} catch (error) {
  process.exitCode = reportFailure(error, process.argv.includes('--json'));
}
await flushed();
// A config's own connections and timers must not keep a finished command alive.
process.exit();
