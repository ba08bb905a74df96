import type { Hono } from 'hono';
import type { Desk } from '../../client/desk.ts';

export function mountMcp(_app: Hono, _desk: Desk): void {}
