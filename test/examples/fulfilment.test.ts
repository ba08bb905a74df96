import { join } from 'node:path';
import { ROOT, run } from '../cli/palier.ts';

test('the order workflow refunds once through the death of each worker and a reset', async () => {
  const { code, stdout, stderr } = await run(process.execPath, [join(ROOT, 'examples/fulfilment/demo.js')]);
  expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
  expect(stdout).toMatch(
    /team's worker gets SIGKILL[\s\S]*Palier's worker gets SIGKILL[\s\S]*reset[\s\S]*database: 1\./,
  );
});
