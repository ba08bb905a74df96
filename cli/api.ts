import type { Command } from 'commander';
import { approvalCommands } from './commands/approvals.ts';
import {
  agentRecordCommands,
  draftCommands,
  evidenceCommands,
  policyDiffCommand,
  reviewCommands,
} from './commands/autonomy.ts';
import { CONSOLE_NOUNS } from './commands/console.ts';
import { journalCommands } from './commands/journal.ts';
import { alertCommands, operationCommands } from './commands/operations.ts';
import { OUTSIDE_NOUNS } from './commands/outside.ts';
import { PEOPLE_NOUNS } from './commands/people.ts';
import { policyCommands } from './commands/policy.ts';
import { agentCommands, grantCommands, keyCommands } from './commands/rights.ts';
import { taskCommands } from './commands/tasks.ts';
import { messageCommands, planCommands } from './commands/teams.ts';
import { addRouteCommand, type Noun } from './route-command.ts';

/** The commands over the HTTP API, by noun. */
export const NOUNS: Noun[] = [
  ['Start, follow and steer tasks', taskCommands],
  ['Start a graph of tasks from a file', planCommands],
  ['See the mail between tasks', messageCommands],
  ['Decide on the calls that wait for a person', approvalCommands],
  ['Review proposals, drafts and sampled actions', reviewCommands],
  ['See the samples on which tiers are earned', evidenceCommands],
  ['List and remove the drafts that tools have written', draftCommands],
  ['Look at writes, undo them, and settle unknown outcomes', operationCommands],
  ['Give and take back autonomy', grantCommands],
  ['List, certify, activate and suspend agents, and see their evidence', [...agentCommands, ...agentRecordCommands]],
  ['Create and revoke API keys', keyCommands],
  ['Read, verify and export the journal', journalCommands],
  ['See what needs an owner', alertCommands],
  ['Check, test, compare, explain and apply the policy', [...policyCommands, policyDiffCommand]],
  ...CONSOLE_NOUNS,
  ...PEOPLE_NOUNS,
  ...OUTSIDE_NOUNS,
];

export function addApiCommands(program: Command): void {
  for (const [summary, commands] of NOUNS) {
    for (const spec of commands) {
      const known = program.commands.find((noun) => noun.name() === spec.noun);
      addRouteCommand(known ?? program.command(spec.noun).description(summary), spec);
    }
  }
}
