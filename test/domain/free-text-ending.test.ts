import { failureIn } from '../../domain/decision.ts';

test.each([
  ['FAILURE: timeout - the search did not answer', 'timeout', 'the search did not answer'],
  ['FAILURE: NO_DATA: nothing found', 'no_data', 'nothing found'],
  ['\n **FAILURE:** [rate-limit] try later\nin an hour', 'rate-limit', 'try later\nin an hour'],
  ['FAILURE: type=blocked. No access', 'blocked', 'No access'],
  ['FAILURE:stuck', 'stuck', 'stuck'],
  ['ÉCHEC\u00a0: délai — pas de réponse', 'delai', 'pas de réponse'],
  ['E\u0301CHEC: outil absent', 'outil', 'absent'],
  ['FAILURE: the database is down', 'invalid_ending', expect.stringContaining('the database is down')],
  ['FAILURE:', 'invalid_ending', expect.stringContaining('without its type')],
])('%j is the failure %s', (text, code, message) => {
  expect(failureIn(text)).toEqual({ code, message });
});

test.each(['The build had one FAILURE: lint', 'Failure: is not an option', 'FAILURES: none'])(
  '%j is a result',
  (text) => {
    expect(failureIn(text)).toBeUndefined();
  },
);
