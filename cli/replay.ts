import { type Command, InvalidArgumentError, Option } from 'commander';
import { AgentName, Tier } from '../domain/words.ts';

const MAX_CONCURRENCY = 200;

function concurrency(text: string): number {
  if (/^[1-9]\d*$/.test(text) && Number(text) <= MAX_CONCURRENCY) return Number(text);
  throw new InvalidArgumentError(`It must be a whole number from 1 to ${MAX_CONCURRENCY}.`);
}

function agentName(text: string): string {
  if (AgentName.safeParse(text).success) return text;
  throw new InvalidArgumentError('It must be an identity, or identity@version.');
}

export function addReplayCommand(program: Command): void {
  const tier = new Option('--tier <tier>', "the agent's tier for every write").choices(Tier.options);
  const approve = new Option('--approve <which>', 'the requests for approval to approve; the rest are rejected');
  program
    .command('replay')
    .description("Run an agent's recorded calls through Palier, and report what would have been stopped")
    .argument(
      '<files...>',
      'recorded runs, or logs of OpenAI, Anthropic, the AI SDK, LangChain, OpenTelemetry or Claude Code',
    )
    .option(
      '--tools <file>',
      'the tools and their JSON Schemas; may be repeated (default: inferred from the runs)',
      (file, earlier: string[] = []) => [...earlier, file],
    )
    .option('--policy <file>', 'the policy (default: allow every call)')
    .addOption(tier.default('approval'))
    .addOption(approve.choices(['none', 'all', 'ground-truth']).default('none'))
    .option('--agent <name>', 'the identity, or identity@version, that the policy sees', agentName, 'replay')
    .option('--concurrency <number>', 'tasks at once', concurrency, 16)
    .option('--data <dir>', 'keep the store in this new folder (default: keep nothing)')
    .option('--journal <file>', 'write the journal here, as JSON Lines')
    .option('--record-evidence', 'count each write, judged by ground truth, as evidence for the version --agent')
    .option('--evidence-only', 'with --record-evidence and a server: run no task, and report nothing else')
    .option('--use-case <name>', 'the use case that the evidence is for')
    .option('--url <url>', "the server that keeps the evidence (default: PALIER_URL, then that of 'palier dev')")
    .option('--key <key>', "the API key of the agent's owner (default: PALIER_API_KEY, then that of 'palier dev')")
    .option('--json', 'print the report as JSON')
    .action(async (files, flags) => (await import('./replay-run.ts')).runReplay(files, flags));
}
