import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { RELEASES, readLines } from './recordings.js';
import { breaksOf } from './surface/lines.js';
import { routeLines } from './surface/routes.js';
import { PARTS, surfaceOf } from './surface/surface.js';
import { typeLines } from './surface/types.js';

const root = fileURLToPath(new URL('../..', import.meta.url));

describe("today's build", () => {
  let today;

  beforeAll(async () => {
    today = await surfaceOf(root, process.env.TEST_TEMPORAL_ADDRESS);
  });

  describe.each(RELEASES)('against %s', (release) => {
    test.each(PARTS)('keeps every line of the %s', (part) => {
      expect(breaksOf(readLines(release, `surface/${part}.txt`), today[part])).toEqual([]);
    });
  });

  test.each([
    ['package', 'script: test'],
    ['types', 'value defineTool(0).effect: "draft"'],
    ['routes', 'POST /v1/tasks: role starter'],
    ['errors', 'error task_conflict: status 409'],
    ['commands', 'palier task start --wait: switch'],
  ])('would be caught if its %s lost "%s"', (part, line) => {
    const without = today[part].filter((other) => other !== line);
    expect(breaksOf(readLines(RELEASES[0], `surface/${part}.txt`), without)).toContain(`lost: ${line}`);
  });

  test('would be caught if a command required another flag', () => {
    const stricter = today.commands.map((line) => line.replace(/^palier task start requires \{/, '$&--id, '));
    expect(breaksOf(today.commands, stricter)).toEqual(['newly required: --id in palier task start']);
  });
});

describe('a change of types', () => {
  const SOURCE = `
    interface Options { name: string; mode?: 'fast' | 'safe'; onEnd?(result: { code: number }): void }
    interface Report { id: string }
    export declare function run(options: Options): Promise<Report>;
    export {};`;
  let dir;
  let released;

  function linesOf(source) {
    const file = join(mkdtempSync(join(dir, 'version-')), 'index.d.ts');
    writeFileSync(file, source);
    return typeLines(file, root);
  }

  beforeAll(() => {
    dir = mkdtempSync(join(tmpdir(), 'palier-types-'));
    released = linesOf(SOURCE);
  });

  afterAll(() => rmSync(dir, { recursive: true }));

  test('passes if it only adds, loosens, moves and renames', () => {
    const grown = `
      export type Settings = { name?: string; mode?: 'fast' | 'safe' | 'dry'; retry?: { times: number } } & Hooks;
      interface Hooks { onEnd?: (result: { code: number; signal: string }, at: Date) => void }
      interface Summary { id: string; steps: number }
      export declare function run(settings: Settings | { file: string }, log?: boolean): Promise<Summary>;
      export {};`;
    expect(breaksOf(released, linesOf(grown))).toEqual([]);
  });

  test.each([
    [" | 'safe'", '', 'lost: value run(0).mode: "safe"'],
    ['code: number', 'code: string', 'lost: value run(0).onEnd(0).code: number'],
    ['id: string', 'id?: string', 'lost: value run()<Promise>.id is always given'],
    ['mode?:', 'mode:', 'newly required: mode in value run(0)'],
    ['name: string', 'name: string; owner: string', 'newly required: owner in value run(0)'],
    ['options: Options', 'options: Options, log: boolean', 'newly required: 1 in value run(...)'],
  ])('from "%s" to "%s" is named', (from, to, fault) => {
    expect(breaksOf(released, linesOf(SOURCE.replace(from, to)))).toEqual([fault]);
  });
});

describe('a change of a route', () => {
  const object = (...required) => ({
    type: 'object',
    properties: Object.fromEntries(required.map((name) => [name, { type: 'string' }])),
    required,
  });
  const json = (schema) => ({ content: { 'application/json': { schema } } });

  function linesOf(request, answer) {
    const shapes = { requestBody: json(request), responses: { 200: json(answer) } };
    const post = { operationId: 'jobs.run', security: [], parameters: [], ...shapes };
    return routeLines({ paths: { '/jobs': { post } }, components: { schemas: { Problem: object() } } });
  }
  const released = linesOf(object('name'), object('id'));

  test('passes if the answer gains a field', () => {
    expect(breaksOf(released, linesOf(object('name'), object('id', 'steps')))).toEqual([]);
  });

  test('is named if the request needs another field, or the answer loses one', () => {
    expect(breaksOf(released, linesOf(object('name', 'owner'), object()))).toEqual([
      'newly required: owner in POST /jobs request',
      'lost: POST /jobs answer.id: string',
      'lost: POST /jobs answer.id is always given',
    ]);
  });
});
