import { readFileSync } from 'node:fs';
import { listRoutes } from '../../domain/routes.ts';

test("the manual's table has each route, with its method of the client, and no other", () => {
  const page = readFileSync(new URL('../../docs/api.md', import.meta.url), 'utf8');
  const rows = [...page.matchAll(/^\| `((?:GET|POST) \/v1\S*)` +\| `(\S+)`/gm)].map(
    ([, route, name]) => `${route} ${name}`,
  );
  expect(rows.sort()).toEqual(
    listRoutes()
      .map(({ method, path, noun, verb }) => `${method} ${path} ${noun}.${verb}`)
      .sort(),
  );
});
