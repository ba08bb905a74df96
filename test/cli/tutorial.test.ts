import { existsSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { button, chromiumPath, launch, newPage, sees } from '../console/browser.ts';
import { childrenOf, isAlive } from '../stack/process-table.ts';
import { scratch } from '../stack/scratch.ts';
import { until } from '../support/until.ts';
import { BIN, background, devIn, ROOT, run } from './palier.ts';

const read = (...path) => readFileSync(join(...path), 'utf8');
const blocksIn = (text, language) =>
  [...text.matchAll(/^```(\w+)\n(.*?)^```$/gms)].filter((block) => block[1] === language).map((block) => block[2]);

const tutorial = read(ROOT, 'docs/tutorial.md');
const files = Object.fromEntries(
  [...tutorial.matchAll(/Save \w+ as\s`(\S+)`:\n\n```\w+\n(.*?)^```$/gms)].map(([, name, text]) => [name, text]),
);

async function approveInConsole(link) {
  const browser = await launch();
  try {
    const page = await newPage(browser);
    await page.goto(link);
    await button(page, 'Approve').click();
    await sees(page, 'Approved by approver.');
    expect(page.faults).toEqual([]);
  } finally {
    await browser.close();
  }
}

test("the tutorial's refund is approved, survives a killed worker and is paid once, and Ctrl-C stops everything", async () => {
  const [enter, serve, start, approve, kill, wait, journal, again, ...untried] = blocksIn(tutorial, 'sh');
  expect(untried).toEqual([]);
  const home = scratch();
  mkdirSync(join(home, 'bin'));
  symlinkSync(BIN, join(home, 'bin/palier'));
  const env = { PATH: [join(home, 'bin'), process.env.PATH].join(delimiter) };
  const type = async (commands, cwd) => {
    const typed = await run('/bin/sh', ['-ec', commands], { cwd, env });
    expect(typed).toMatchObject({ code: 0, stderr: '' });
    return typed.stdout;
  };

  const cwd = (await type(`${enter}pwd`, home)).trim();
  for (const [name, text] of Object.entries(files)) writeFileSync(join(cwd, name), text);
  const dev = await background('/bin/sh', ['-ec', `exec ${serve}`], /approval list/, { cwd, env });
  expect(dev.output()).toContain('palier grant add --agent clerk --category refund --tier approval');

  expect(await type(start, cwd)).toContain('awaiting_approval');
  const paid = join(cwd, 'refunds.jsonl');
  expect(existsSync(paid)).toBe(false);
  await (chromiumPath ? approveInConsole(/approver\W+(http\S+)/.exec(dev.output())[1]) : type(approve, cwd));

  await until(() => existsSync(paid) && read(paid).endsWith('\n'));
  await type(kill.replace('PID', /PID (\d+)/.exec(dev.output())[1]), cwd);
  await dev.ready(/Worker 1 ended \(SIGKILL\)[\s\S]*Worker 1 is ready again/);
  expect(await type(wait, cwd)).toMatch(/completed.*verified/s);

  const story = [...tutorial.matchAll(/^\| `(\w+\.\w+)` \|/gm)].map(([, entry]) => entry);
  const printed = await type(journal, cwd);
  expect(printed.split(/\s+/).filter((word) => story.includes(word))).toEqual(story);
  expect(printed).toContain('The journal is intact');
  const { admin } = await devIn(cwd);
  const { items } = await admin.journal.show({ taskId: 'first', type: 'attempt.unknown' });
  expect(items).toMatchObject([{ data: { code: 'worker_lost' } }]);

  expect(await type(again, cwd)).toContain('This order has already been refunded.');
  expect((await admin.tasks.show('again')).steps).toMatchObject([{ status: 'denied', error: { rule: 'refund-once' } }]);
  expect(read(paid).trim().split('\n')).toHaveLength(1);

  const children = childrenOf(dev.pid);
  expect(children.length).toBeGreaterThanOrEqual(2);
  dev.kill('SIGINT');
  expect(await dev.exited).toEqual({ code: 0, signal: null });
  expect(children.filter(isAlive)).toEqual([]);
  expect(existsSync(join(cwd, '.palier/dev.json'))).toBe(false);
});

test("the README's tool and policy are the tutorial's", () => {
  const readme = read(ROOT, 'README.md');
  const [tool] = blocksIn(readme, 'ts');
  expect(tool).toContain('defineTool(');
  expect(files['palier.config.ts']).toContain(tool);
  expect(blocksIn(readme, 'yaml')).toEqual([files['policy.yaml']]);
});
