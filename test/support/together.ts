// Runs the test files that the sequencer has named, each as a `describe` of this one.

// Their hooks clear up after whichever file has used them, so they belong to no single one.
import '../cli/palier.ts';
import '../stack/scratch.ts';

const GLOBALS = ['describe', 'test', 'beforeAll', 'beforeEach', 'afterAll', 'afterEach'];
const real = Object.fromEntries(GLOBALS.map((name) => [name, globalThis[name]]));

for (const [name, path] of globalThis.FILES) {
  // A `describe` cannot wait for an import, so what the file declares is noted, and declared afterwards.
  const declared = [];
  const noting = (find) =>
    new Proxy(() => {}, {
      get: (_target, key) =>
        key === 'each' ? (...table) => noting(() => find().each(...table)) : noting(() => find()[key]),
      apply: (_target, _this, args) => void declared.push(() => find()(...args)),
    });
  for (const global of GLOBALS) globalThis[global] = noting(() => real[global]);
  await import(path).finally(() => Object.assign(globalThis, real));
  describe(name, () => {
    for (const declare of declared) declare();
  });
}
