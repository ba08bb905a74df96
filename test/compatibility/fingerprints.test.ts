import pino from 'pino';
import * as palier from '../../index.ts';
import { freshDatabase } from '../support/databases.ts';
import { otherFingerprints, SECRET_KEY } from './config.js';
import { RELEASES, readJson } from './recordings.js';

let today;

beforeAll(async () => {
  const database = await freshDatabase('sqlite');
  const temporal = { address: process.env.TEST_TEMPORAL_ADDRESS };
  const settings = { databaseUrl: database.url, secretKey: SECRET_KEY, temporal, log: pino({ level: 'error' }) };
  today = await otherFingerprints(palier, settings).finally(database.remove);
});

test.each(RELEASES)('each kind of agent has the fingerprint that it had in %s, and so keeps its grants', (release) => {
  const recorded = readJson(release, 'fingerprints.json');
  expect(Object.keys(recorded)).toEqual(expect.arrayContaining(['model@1', 'outside@1', 'http@1', 'team@1']));
  expect(today).toMatchObject(recorded);
});
