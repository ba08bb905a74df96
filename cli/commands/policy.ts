import { z } from 'zod';
import { readTextFile } from '../../config/files.ts';
import { CallDescription, type CaseResult, type Explanation, type Finding } from '../../domain/policy.ts';
import { ROUTES } from '../../domain/routes.ts';
import type { ActivePolicy } from '../../domain/views.ts';
import { fileFlag, switchFlag } from '../fields.ts';
import { counted, details, table } from '../layout.ts';
import type { PolicyJudge } from '../policy-offline.ts';
import { command, type Invocation } from '../route-command.ts';

const path = (description: string) => z.string().meta({ title: 'file', description });

const where = {
  config: fileFlag("take the agents and tools from this config (default: this folder's, if it has one)"),
  remote: switchFlag('ask the server, with its agents and its active policy; --url and --data imply it'),
};

async function judgeFor({
  api,
  fields,
  flags,
}: Invocation<{ config?: string; remote?: boolean }>): Promise<PolicyJudge> {
  if (fields.remote || flags.url !== undefined || flags.data !== undefined) return (await api()).policy;
  return (await import('../policy-offline.ts')).offlineJudge(fields.config);
}

async function load(file: string): Promise<{ file: string; source: string }> {
  return { file, source: await readTextFile(file) };
}

function findingLines(findings: readonly Finding[]): string[] {
  return findings.map(
    ({ file, line, column, severity, message }) => `${file}:${line}:${column}: ${severity}: ${message}`,
  );
}

/** As comments, so that the output is itself a policy file. */
function heading({ file, digest, appliedBy, appliedAt }: ActivePolicy): string[] {
  return details({ file, digest, appliedBy, appliedAt }).map((line) => `# ${line}`);
}

function explanation({ trace, ...verdict }: Explanation): string[] {
  const rows = table(trace, {
    rule: (row) => row.rule,
    line: (row) => row.line,
    decision: (row) => row.decision,
    priority: (row) => row.priority,
    outcome: (row) => row.outcome,
    detail: (row) => row.detail,
  });
  return [...details(verdict), ...(trace.length > 0 ? ['', ...rows] : [])];
}

function caseLines({ name, line, passed, expected, verdict }: CaseResult): string[] {
  if (passed) return [`pass  ${name}`];
  const by = (rules: string | undefined) => (rules ? ` by ${rules}` : '');
  return [
    `FAIL  ${name} (line ${line})`,
    `      expected ${expected.decision}${by(expected.rule)}, got ${verdict.decision}${by(verdict.rules.join(', '))}: ${verdict.reason}`,
  ];
}

const { policy } = ROUTES;

export const policyCommands = [
  command(policy.show, { view: (active) => [...heading(active), ...active.source.trimEnd().split(/\r?\n/)] }),
  command(policy.apply, {
    fields: z.strictObject({ file: path('the policy') }),
    positional: ['file'],
    run: async ({ api, fields }) => {
      const file = await load(fields.file);
      return (await api()).policy.apply(file);
    },
    view: ({ warnings, file, digest }) => [...findingLines(warnings), `${file} is the active policy (${digest}).`],
  }),
  command(policy.check, {
    summary: 'List the errors and warnings of a policy file; needs no server',
    fields: z.strictObject({ file: path('the policy'), ...where }),
    positional: ['file'],
    async run(invocation) {
      const file = await load(invocation.fields.file);
      return (await judgeFor(invocation)).check(file);
    },
    view: ({ ok, findings }) => [
      ...findingLines(findings),
      ...(ok ? [`The policy is valid, with ${counted(findings.length, 'warning')}.`] : []),
    ],
    failure: ({ ok, findings }) =>
      !ok && `The policy has ${counted(findings.filter(({ severity }) => severity === 'error').length, 'error')}.`,
  }),
  command(policy.explain, {
    summary: 'Say why a call gets its decision; with --policy or --config it needs no server',
    fields: CallDescription.extend({
      tool: CallDescription.shape.tool.describe('the tool called'),
      facts: CallDescription.shape.facts.describe("what the tool's facts would give"),
      resource: CallDescription.shape.resource.describe("what the tool's resource would give"),
      amount: CallDescription.shape.amount.describe("what the tool's amount would give"),
      environment: CallDescription.shape.environment.describe("default: the agent's"),
      now: CallDescription.shape.now.describe('the time of the call, such as 2030-01-31T09:00:00Z'),
      task: CallDescription.shape.task.describe('the task: id, useCase, input, actions, steps'),
      policy: fileFlag("judge by this file (default: that of --config, or else the server's active policy)"),
      ...where,
    }),
    positional: ['agent', 'tool'],
    async run(invocation) {
      const { policy: file, config, remote, ...call } = invocation.fields;
      const given = file === undefined ? undefined : await load(file);
      const fields = { config, remote: remote || (file === undefined && config === undefined) };
      return (await judgeFor({ ...invocation, fields })).explain({ call, policy: given });
    },
    view: explanation,
  }),
  command(policy.test, {
    summary: 'Run a file of cases against a policy; needs no server',
    fields: z.strictObject({
      cases: path('the cases'),
      policy: fileFlag("the policy (default: the config's, or with --remote the active one)"),
      ...where,
    }),
    positional: ['cases'],
    async run(invocation) {
      const { cases, policy: file } = invocation.fields;
      const request = { cases: await load(cases), policy: file === undefined ? undefined : await load(file) };
      return (await judgeFor(invocation)).test(request);
    },
    view: ({ ok, cases }) => [...cases.flatMap(caseLines), ...(ok ? [`${counted(cases.length, 'case')} passed.`] : [])],
    failure: ({ ok, cases }) =>
      !ok && `${cases.filter(({ passed }) => !passed).length} of ${counted(cases.length, 'case')} failed.`,
  }),
];
