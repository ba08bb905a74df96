import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT, run } from '../cli/palier.ts';
import { childrenOf, isAlive } from '../stack/process-table.ts';
import { scratch } from '../stack/scratch.ts';

const descendantsOf = (pid) => childrenOf(pid).flatMap((child) => [child, ...descendantsOf(child)]);

test('the research team works under a lead and as a plan, and leaves nothing behind', async () => {
  const TMPDIR = scratch();
  let processes;
  const onOutput = (text, child) => {
    if (text.includes('1. A lead')) processes ??= descendantsOf(child.pid);
  };
  const demo = join(ROOT, 'examples/research/demo.js');
  const { code, stdout, stderr } = await run(process.execPath, [demo], { env: { TMPDIR }, onOutput });

  expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
  expect(stdout.match(/^ *\S+(?= {2}completed)/gm)).toEqual([
    ...['ovens', '    ovens/gas', '    ovens/electric', '    ovens/summary'],
    ...['planned/gas', 'planned/electric', 'planned/summary'],
  ]);
  expect(stdout.match(/^Summary of 4 notes: .*9 cents.*12 cents/gm)).toHaveLength(2);
  expect(processes.length).toBeGreaterThanOrEqual(3);
  expect(processes.filter(isAlive)).toEqual([]);
  expect(readdirSync(TMPDIR)).toEqual([]);
});
