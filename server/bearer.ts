import type { HonoRequest } from 'hono';

export function bearerKeyOf(request: HonoRequest): string | undefined {
  return /^Bearer +(\S+)$/i.exec(request.header('authorization') ?? '')?.[1];
}
