import { countedEffects, hasHappened } from '../../../devtools/drills/own/count.ts';

const write = (id, status, input = { order: 1 }) => ({ id, status, input, kind: 'write', taskId: 't', tool: 'pay' });
const counting = (count) => ({ countEffects: async () => count });
const idsOf = async (count, operations) =>
  (await countedEffects(counting(count), operations)).map(({ operationId }) => operationId);

test('a call that was proposed again is counted once, and its effect goes to the operation that happened', async () => {
  const operations = [write('a', 'failed'), write('b', 'happened')];
  expect(await idsOf(0, operations)).toEqual([]);
  expect(await idsOf(1, operations)).toEqual(['b']);
  expect(await idsOf(2, operations)).toEqual(['b', 'b']);
});

test('an effect that no operation admits to stays in the record', async () => {
  expect(await idsOf(1, [write('a', 'failed')])).toEqual(['a']);
});

test('an unknown outcome happened only if the count exceeds what is already known', async () => {
  const unknown = write('b', 'unknown');
  const ofTask = [write('a', 'happened'), write('c', 'happened', { order: 2 }), unknown];
  expect(await hasHappened(counting(1), unknown, ofTask)).toBe(false);
  expect(await hasHappened(counting(2), unknown, ofTask)).toBe(true);
});
