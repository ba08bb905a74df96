import { Command } from 'commander';
import { VERSION } from '../domain/version.ts';
import { reportFailure } from './failure.ts';
import { addProcessCommands } from './processes.ts';
import { flushed, ignoreClosedPipes } from './terminal.ts';

// Each command loads its heavy modules inside its action, so that the others start quickly.
const program = new Command('palier')
  .description('Run AI agents on Temporal, with a policy, approvals and a journal between them and real systems.')
  .version(VERSION)
  .exitOverride()
  .configureOutput({ outputError: () => {} });

addProcessCommands(program);

ignoreClosedPipes();
try {
  await program.parseAsync();
} catch (error) {
  process.exitCode = reportFailure(error, process.argv.includes('--json'));
}
await flushed();
// A config's own connections and timers must not keep a finished command alive.
process.exit();
