import { useDrills } from './faults/command.ts';

const drill = useDrills();

test('every team scenario passes, with a kill that hits work in flight', async () => {
  const scenarios = ['team-loops', 'team-mail', 'team-errors', 'team-versions', 'team-graphs'];
  const run = drill([...scenarios, '--seed', '1', '--tasks', '1']);
  const { code, report } = await run.ended;
  expect(report).toMatchObject({ ok: true, findings: [], problems: [] });
  expect(code).toBe(0);
  expect(report.scenarios).toMatchObject(scenarios.map((scenario) => ({ scenario, injectionsThatHit: 1 })));
  expect(report.scenarios[1].notes).toEqual([expect.stringMatching(/^20 messages: .*\d+ taken/)]);
  expect(run.folders()).toEqual([]);
}, 300_000);
