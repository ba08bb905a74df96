import type { CONSOLE_ROUTES } from '../domain/console.ts';
import type { HandlersOf } from './handler.ts';

export const CONSOLE_HANDLERS: HandlersOf<typeof CONSOLE_ROUTES> = {};
