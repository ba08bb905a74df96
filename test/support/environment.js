import { AsyncLocalStorage } from 'node:async_hooks';
import vm from 'node:vm';
import { TestEnvironment } from 'jest-environment-node';

// Node keeps every AsyncLocalStorage that was ever used, and visits each for every promise. A Jest worker that has run
// many files would otherwise carry all of theirs.
const storages = new Set();
const { run } = AsyncLocalStorage.prototype;
AsyncLocalStorage.prototype.run = function (...args) {
  storages.add(this);
  return run.apply(this, args);
};

/** Jest's environment, less two costs that make the code under test slower than it is in production. */
export default class Environment extends TestEnvironment {
  constructor(...args) {
    // In Jest's own kind of context, each use of a global such as Object or Promise goes through an interceptor.
    const { createContext } = vm;
    vm.createContext = () => createContext(vm.constants.DONT_CONTEXTIFY);
    try {
      super(...args);
    } finally {
      vm.createContext = createContext;
    }
  }

  async teardown() {
    await super.teardown();
    for (const storage of storages) storage.disable();
    storages.clear();
  }
}
