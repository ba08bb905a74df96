import type { Hono } from 'hono';

export function mountConsole(_app: Hono): void {}
