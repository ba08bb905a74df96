import { z } from 'zod';
import { schemaOf } from '../../config/manifest.ts';
import { compileSchema } from '../../domain/json-schema.ts';
import { listedName, listedSchema } from '../../domain/tool-listing.ts';

test('names are ones that providers accept, and stay apart', () => {
  const names = ['a.b', 'a_b', '3d', 'palier.status', 'x'.repeat(70), 'x'.repeat(71), 'get-order'];
  const listed = names.map((name) => listedName(name, names));
  expect(listed.filter((name) => /^[A-Za-z_][\w-]{0,63}$/.test(name))).toEqual(listed);
  expect(new Set([...listed, 'palier_status']).size).toBe(names.length + 1);
  expect([listed[1], listed[2], listed[6]]).toEqual(['a_b', '_3d', 'get-order']);
});

const card = z.object({ by: z.literal('card'), last4: z.string() });
const bank = z.object({ by: z.literal('bank'), iban: z.string() });
const text = { type: 'string' };

test.each([
  [schemaOf(z.discriminatedUnion('by', [card, bank])), { by: 'bank', iban: 'a' }, { iban: 'a' }],
  [schemaOf(card.meta({ id: 'Card' })), { by: 'card', last4: '1' }, { by: 'card' }],
  [{ allOf: [{ properties: { a: text }, required: ['a'] }, { properties: { b: true } }] }, { a: '', b: 1 }, { b: 1 }],
  [{ properties: { a: text, b: text }, anyOf: [{ required: ['a'] }, { required: ['b'] }] }, { b: '' }, { b: 1 }],
  [{ oneOf: [{ properties: { a: text, b: { $ref: '#/oneOf/0/properties/a' } } }] }, { b: '' }, { b: 1 }],
])('a combined schema is listed as one object, which takes the same calls (%#)', (schema, valid, invalid) => {
  const listed = listedSchema(schema);
  expect(listed).toMatchObject({ type: 'object', description: expect.stringContaining('must also fit') });
  expect(Object.keys(listed).filter((key) => /Of$|^\$ref$/.test(key))).toEqual([]);
  expect(Object.keys(listed.properties)).toEqual(expect.arrayContaining(Object.keys(valid)));
  expect([valid, invalid].map((input) => compileSchema(listed)(input).length === 0)).toEqual([true, false]);
});
