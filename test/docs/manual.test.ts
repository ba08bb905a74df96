import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { parse } from 'yaml';
import { AlertKind } from '../../dist/domain/words.js';
import { ROOT, run } from '../cli/palier.ts';

const read = (path) => readFileSync(join(ROOT, path), 'utf8');
const prose = (page) => read(page).replace(/^```.*?^```$/gms, '');
const headings = (page) => [...prose(page).matchAll(/^#+ (.+)$/gm)].map(([, heading]) => heading);
const pagesIn = (folder) =>
  readdirSync(join(ROOT, folder), { recursive: true })
    .filter((name) => name.endsWith('.md') && !name.includes('node_modules'))
    .map((name) => join(folder, name));

/** As GitHub makes them. */
const anchorOf = (heading) =>
  heading
    .toLowerCase()
    .replace(/[^\p{L}\p{N}_ -]/gu, '')
    .replaceAll(' ', '-');

function linksIn(page) {
  return [...prose(page).matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)/g)].map(([, path, anchor]) => ({
    page,
    target: path ? join(dirname(page), path) : page,
    anchor,
  }));
}

test('every relative link leads to a file, and every anchor to a heading', () => {
  const links = ['README.md', 'CONTRIBUTING.md', ...pagesIn('docs'), ...pagesIn('examples')].flatMap(linksIn);
  const resolves = ({ target, anchor }) =>
    existsSync(join(ROOT, target)) && (anchor === undefined || headings(target).map(anchorOf).includes(anchor));
  expect(links.length).toBeGreaterThan(100);
  expect(links.filter((link) => !resolves(link))).toEqual([]);
});

test('the README links to every page', () => {
  const linked = linksIn('README.md').map(({ target }) => target);
  expect(pagesIn('docs').filter((page) => !linked.includes(page))).toEqual([]);
});

test('the tables of routes and commands are what the code gives', async () => {
  expect(await run(process.execPath, [join(ROOT, 'scripts/docs.js'), '--check'])).toMatchObject({
    code: 0,
    stderr: '',
  });
});

test('the runbook says of each alert and each Prometheus rule what it means, what to look at and what to do', () => {
  const rules = parse(read('examples/prometheus/rules.yaml')).groups.flatMap((group) => group.rules);
  const entries = prose('docs/runbook.md')
    .split(/^### /m)
    .slice(1)
    .map((entry) => [/^`(\w+)`/.exec(entry)?.[1], entry.match(/(?<=^- \*\*)\w+/gm)]);
  const expected = [...AlertKind.options, ...rules.map(({ alert }) => alert)];
  expect(entries.sort()).toEqual(expected.map((name) => [name, ['Means', 'Look', 'Do']]).sort());
});
