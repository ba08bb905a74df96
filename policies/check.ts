import type { AgentManifest } from '../domain/manifest.ts';
import type { Finding } from '../domain/policy.ts';
import { agentName, splitAgentName } from '../domain/words.ts';
import { excludeEachOther } from './conditions/exclusion.ts';
import { type Policy, type Rule, readPolicy, rulesForTool } from './policy.ts';
import { type Path, SourceFile } from './source-file.ts';

function mayBeSameAgent(first: string, second: string): boolean {
  const [a, b] = [splitAgentName(first), splitAgentName(second)];
  return a.identity === b.identity && (!a.version || !b.version || a.version === b.version);
}

function mayContradict(deny: Rule, other: Rule): boolean {
  if (other.decision === 'deny' || other.priority !== deny.priority) return false;
  const { agents } = other;
  if (agents && deny.agents?.every((a) => !agents.some((b) => mayBeSameAgent(a, b)))) return false;
  return !(deny.when && other.when && excludeEachOther(deny.when.bounds, other.when.bounds));
}

function warnOfContradictions(source: SourceFile, policy: Policy): void {
  for (const deny of policy.rules) {
    if (deny.decision !== 'deny' || source.isFull) continue;
    const sharingTools = deny.tools ? new Set(deny.tools.flatMap((tool) => rulesForTool(policy, tool))) : policy.rules;
    for (const other of sharingTools) {
      if (!mayContradict(deny, other)) continue;
      source.warn(
        ['rules', deny.index],
        `Rules ${deny.id} (deny) and ${other.id} (${other.decision}, line ${other.line}) may contradict at priority ` +
          `${deny.priority}: a call that matches both suspends its task. Give one of them a higher priority.`,
      );
    }
  }
}

/** Warns of the names in a rule or a cap that match nothing, and gives the tools that it covers. */
function checkSelection(
  source: SourceFile,
  path: Path,
  entry: { agents?: string[] | undefined; tools?: string[] | undefined },
  agents: AgentManifest[],
): AgentManifest['tools'] {
  const selected = new Set(entry.agents ? [] : agents);
  for (const [index, name] of entry.agents?.entries() ?? []) {
    const matching = agents.filter((agent) => name === agent.identity || name === agentName(agent));
    if (matching.length === 0) source.warn([...path, 'agents', index], `Unknown agent "${name}".`);
    for (const agent of matching) selected.add(agent);
  }
  const offered = [...selected].flatMap((agent) => agent.tools);
  for (const [index, name] of entry.tools?.entries() ?? []) {
    const isNamed = (tool: { name: string }): boolean => tool.name === name;
    const at = [...path, 'tools', index];
    if (!agents.some((agent) => agent.tools.some(isNamed))) source.warn(at, `Unknown tool "${name}".`);
    else if (selected.size > 0 && !offered.some(isNamed)) source.warn(at, `No listed agent has the tool "${name}".`);
  }
  return offered.filter((tool) => entry.tools?.includes(tool.name) ?? true);
}

function warnOfNames(source: SourceFile, policy: Policy, agents: AgentManifest[]): void {
  for (const rule of policy.rules) checkSelection(source, ['rules', rule.index], rule, agents);
  for (const [index, cap] of policy.caps.entries()) {
    const tools = checkSelection(source, ['caps', index], cap, agents);
    // A cap on every tool is doubtful only if none of them has an amount.
    if (cap.amount === undefined || (!cap.tools && tools.some((tool) => tool.hasAmount))) continue;
    for (const name of new Set(tools.filter((tool) => !tool.hasAmount).map((tool) => tool.name))) {
      source.warn(['caps', index, 'amount'], `The tool "${name}" has no amount, so its calls count as 0 in ${cap.id}.`);
    }
  }
  const categories = new Set(agents.flatMap((agent) => agent.tools.map((tool) => tool.category)));
  for (const name of policy.categories.keys()) {
    if (!categories.has(name)) source.warn(['categories', name], `Unknown category "${name}".`);
  }
}

/** A file with errors gets only those: warnings about half a policy would mislead. */
export function checkPolicy(source: string, file: string, agents?: AgentManifest[]): Finding[] {
  const sourceFile = new SourceFile(source, file);
  const policy = readPolicy(sourceFile);
  if (sourceFile.findings.length === 0) {
    warnOfContradictions(sourceFile, policy);
    if (agents) warnOfNames(sourceFile, policy, agents);
  }
  return sourceFile.findings;
}
