import { join } from 'node:path';
import { ROOT, run } from '../cli/palier.ts';

test('the help desk earns auto for routing and approval for payments, and its next version nothing', async () => {
  const { code, stdout, stderr } = await run(process.execPath, [join(ROOT, 'examples/autonomy/demo.js')]);
  expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
  expect(stdout.match(/(?<=signs )\w+ for \w+/g)).toEqual([
    ...['draft for payment', 'draft for routing', 'approval for payment', 'approval for routing'],
    'auto for routing',
  ]);
  expect(stdout).toContain('triage@1 has passed its 2 critical cases.');
  expect(stdout.match(/^(payment|routing) +\w+/gm).map((row) => row.split(/ +/)[1])).toEqual([
    'approval',
    'auto',
    'shadow',
    'shadow',
  ]);
});
