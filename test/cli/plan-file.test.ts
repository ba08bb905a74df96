import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { readPlanFile } from '../../cli/commands/plans.ts';
import { scratch } from '../stack/scratch.ts';

const file = join(scratch(), 'plan.yaml');
const task = (id, more = '') => `  - { id: ${id}, agent: clerk, objective: Work${more} }\n`;

function read(content) {
  writeFileSync(file, content);
  return readPlanFile(file);
}

const PLAN = { tasks: [{ id: 'a', agent: 'clerk', objective: 'One\ntwo\n', after: ['outside'] }] };
const YAML = 'tasks:\n  - id: a\n    agent: clerk\n    after: [outside]\n    objective: |\n      One\n      two\n';

test.each([
  ['YAML', YAML],
  ['JSON', JSON.stringify(PLAN, null, '\t')],
  ['a byte order mark and CRLF', `\uFEFF${YAML.replaceAll('\n', '\r\n')}`],
  ['UTF-16', Buffer.from(`\uFEFF${YAML}`, 'utf16le')],
])('a plan is read from %s', async (_name, content) => {
  expect(await read(content)).toEqual(PLAN);
});

test.each([
  ['', '1:1: tasks: is required'],
  ['tasks: [', '1:9: '],
  [`tasks:\n${task('a', ', afer: [b]')}`, '2:45: Unknown key "afer"'],
  ['tasks:\r\n  - { id: a, agent: clerk }', '2:5: objective: is required'],
  [`tasks:\n${task('a')}${task('a')}`, '3:5: The plan has two tasks named a.'],
  [
    `tasks:\n${task('a', ', after: [b]')}${task('b', ', after: [a]')}${task('c')}`,
    '3:5: The plan has a cycle: a after b',
  ],
])('%j is refused with its place', async (content, fault) => {
  await expect(read(content)).rejects.toMatchObject({
    code: 'invalid_plan',
    message: expect.stringContaining(`${file}:${fault}`),
  });
});
