import { copyFileSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { listRoutes } from '../../domain/routes.ts';
import { ROOT, run } from '../cli/palier.ts';
import { scratch } from '../stack/scratch.ts';

test('each mistake is a compile error, and older programs still compile', async () => {
  const cwd = scratch();
  const files = ['mistakes.ts', 'programs.ts', 'frameworks.ts'];
  mkdirSync(join(cwd, 'node_modules'));
  symlinkSync(ROOT, join(cwd, 'node_modules/palier'));
  for (const name of ['zod', '@types', 'ai', '@openai', 'langchain'])
    symlinkSync(join(ROOT, 'node_modules', name), join(cwd, 'node_modules', name));
  writeFileSync(join(cwd, 'package.json'), '{ "type": "module" }');
  for (const name of files) copyFileSync(join(ROOT, 'test/types', name), join(cwd, name));
  const flags = '--noEmit --declaration --strict --skipLibCheck --module nodenext --target es2023 --types node'.split(
    ' ',
  );
  expect(await run(join(ROOT, 'node_modules/.bin/tsc'), [...flags, ...files], { cwd })).toMatchObject({
    stdout: '',
    code: 0,
  });
});

test('whatever the client returns under a name is exported under it', async () => {
  const names = new Map();
  for (const file of readdirSync(join(ROOT, 'domain')))
    for (const [name, value] of Object.entries(await import(`../../domain/${file}`))) names.set(value, name);
  const returned = listRoutes().flatMap(
    ({ answer }) => names.get(answer) ?? names.get(answer.shape.items?.element) ?? [],
  );
  const exported = readFileSync(join(ROOT, 'index.ts'), 'utf8').match(/\w+/g);
  expect(returned.length).toBeGreaterThan(60);
  expect(returned.filter((name) => !exported.includes(name))).toEqual([]);
});
