const UNIT_FOLDERS = ['domain', 'policies', 'config'];
const STORE_FOLDERS = ['store', 'behaviour'];

const testsIn = (folders) => folders.map((folder) => `<rootDir>/test/${folder}/**/*.test.ts`);

const common = {
  testEnvironment: 'node',
  roots: ['<rootDir>/test'],
  extensionsToTreatAsEsm: ['.ts'],
  transform: { '\\.ts$': ['@swc/jest', { jsc: { parser: { syntax: 'typescript' }, target: 'es2023' } }] },
};

// Jest runs a set-up file once, however many projects name it, and only if one of them has a test to run.
const withServers = {
  ...common,
  globalSetup: '<rootDir>/test/support/global-setup.js',
  globalTeardown: '<rootDir>/test/support/global-teardown.js',
};

export default {
  // One more than CI has cores, since most tests spend part of their time waiting for a timer.
  maxWorkers: 3,
  testTimeout: 120_000,
  projects: [
    {
      ...common,
      displayName: 'unit',
      testMatch: testsIn(UNIT_FOLDERS),
      globalSetup: '<rootDir>/test/support/global-environment.js',
    },
    ...['sqlite', 'postgres'].map((store) => ({
      ...withServers,
      displayName: store,
      testMatch: testsIn(STORE_FOLDERS),
      globals: { STORE: store },
    })),
    {
      ...withServers,
      displayName: 'system',
      testMatch: ['**/*.test.ts'],
      testPathIgnorePatterns: [...UNIT_FOLDERS, ...STORE_FOLDERS].map((folder) => `<rootDir>/test/${folder}/`),
    },
  ],
};
