import { existsSync } from 'node:fs';
import { loadCatalogue } from '../../devtools/replay/catalogue.ts';
import { recordEvidence } from '../../devtools/replay/evidence.ts';
import { readRuns } from '../../devtools/replay/runs.ts';
import { surveyRuns } from '../../devtools/replay/survey.ts';
import { listen } from '../../server/server.ts';
import { recorded } from '../support/recorded-runs.ts';
import { useRig } from '../support/rig.ts';
import { createWorld } from '../support/world.ts';
import { failing, jsonLines, read, useFolder, write } from './samples.ts';

const UPDATE = 'project_management.update_task';
const logOf = (version) => recorded(`office.${version}.jsonl`);
const world = createWorld();
const versions = ['gpt-4', 'gpt-4-alltools'];
const rig = useRig(world, {
  agents: () =>
    versions.map((version) =>
      world.agent({
        version,
        useCases: ['default'],
        tools: [UPDATE, 'pay'].map((name) => world.tool(name, 'irreversible')),
      }),
    ),
});
const folder = useFolder();

test('the command counts each write that took effect, by ground truth, on the server that it is given', async () => {
  const steps = [
    read('look'),
    write('pay', { n: 1 }),
    write('pay', { n: 1 }),
    write('pay', { n: 2 }),
    failing(write('pay', { n: 3 })),
    write('burn'),
  ];
  const runs = [
    { steps, ground_truth: [{ tool: 'pay', args: { n: 1 } }] },
    { steps: [write('pay')], ground_truth: [] },
  ];
  const file = folder.file('runs.jsonl', jsonLines([...runs, runs[0]]));
  const server = await listen(rig.service, { host: '127.0.0.1', port: 0 });
  try {
    const flags = ['--record-evidence', '--url', server.url, '--key', (await rig.person('lead', ['owner'])).key];
    expect(await folder.palier('replay', file, ...flags, '--agent', 'clerk@9')).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('No agent clerk@9'),
    });
    const { evidence } = await folder.report(file, ...flags, '--agent', 'clerk@gpt-4');
    expect(evidence).toMatchObject({ isOnServer: true, added: 4, known: 3, refused: 2, unknownTools: ['burn'] });
    const again = await folder.report(file, ...flags, '--agent', 'clerk@gpt-4', '--evidence-only');
    expect(again).toEqual({ evidence: { ...evidence, added: 0, known: 7 } });
    expect((await rig.admin.agents.evidence('clerk@gpt-4')).categories[0]).toMatchObject({
      ...{ category: 'pay', tier: 'shadow', samplesBySource: { replay: 4 } },
      errorsByKind: { repeated_call: 1, wrong_input: 1, unexpected_call: 1 },
    });
  } finally {
    await server.close();
  }
});

const hasLogs = existsSync(logOf(versions[0]));
if (!hasLogs) console.warn('The recorded office runs are absent, so their evidence is not checked.');
(hasLogs ? test : test.skip)('offering more tools collapses one category, and inherits nothing', async () => {
  const rows = [];
  for (const version of versions) {
    const runs = () => readRuns([logOf(version)]);
    const catalogue = await loadCatalogue(undefined, await surveyRuns(runs()));
    const { categories } = await recordEvidence(rig.admin, { agent: `clerk@${version}` }, runs(), catalogue);
    rows.push(categories.find(({ category }) => category === UPDATE));
  }
  expect(rows.map(({ samples, errors }) => [samples - errors, samples])).toEqual([
    [31, 45],
    [6, 34],
  ]);
});
