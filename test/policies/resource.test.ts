import { normaliseResource } from '../../policies/resource.ts';

test.each([
  'orders/../payroll',
  'orders/./7',
  'orders/..',
  '../payroll',
  '.',
  'orders\\..\\payroll',
  'orders/%2e%2E/payroll',
  'orders/.%2e%2fpayroll',
  'orders/%252e%252e%255cpayroll',
  'orders/%25%32%65%25%32%65/payroll',
  'orders/%u002e%u002e/payroll',
  'orders/%c0%ae%c0%ae/payroll',
  'orders/%ff/%2e%2e/payroll',
  'orders/..;x=1/payroll',
  'orders/..?x',
  'orders/.. /payroll',
  'orders/\uFF0E\uFF0E\uFF0Fpayroll',
  'orders/\u2025/payroll',
  'orders/%EF%BC%8E%EF%BC%8E/payroll',
  'orders/.\u200B./payroll',
  'orders/.\t./payroll',
  'orders/7\0',
  'orders/7%0a',
  'orders/\ud800',
  `orders/%${'25'.repeat(20)}2e`,
])('%j is refused', (raw) => {
  expect(normaliseResource(raw)).toEqual({ problem: expect.stringMatching(/^The resource /) });
});

test.each(['', 'orders/#W7', 'files/.env', 'files/a..b/...', 'sale/50%', 'a%20b', 'café/😀', 'file:///etc/hosts'])(
  '%j is kept',
  (resource) => expect(normaliseResource(resource)).toEqual({ resource }),
);

test('doubled slashes collapse, except after a scheme', () => {
  expect(normaliseResource('//orders///7')).toEqual({ resource: '/orders/7' });
  expect(normaliseResource('https://shop.example//orders')).toEqual({ resource: 'https://shop.example/orders' });
});

test('the limit is 2,000 characters', () => {
  expect(normaliseResource('a'.repeat(2000))).toHaveProperty('resource');
  expect(normaliseResource('a'.repeat(2001))).toEqual({ problem: expect.stringContaining('2000') });
});
