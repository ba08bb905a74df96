import { STATUS_CODES } from 'node:http';
import { ERROR_STATUS, type PalierError } from '../domain/errors.ts';

/** An RFC 9457 problem, with Palier's stable code. */
export function problemResponse({ code, message }: PalierError): Response {
  const status = ERROR_STATUS[code];
  const headers = {
    'content-type': 'application/problem+json',
    ...(status === 401 ? { 'www-authenticate': 'Bearer' } : {}),
  };
  return new Response(
    JSON.stringify({ type: 'about:blank', title: STATUS_CODES[status], status, code, detail: message }),
    { status, headers },
  );
}
