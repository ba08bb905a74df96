import type { PEOPLE_ROUTES } from '../domain/people.ts';
import type { HandlersOf } from './handler.ts';

export const PEOPLE_HANDLERS: HandlersOf<typeof PEOPLE_ROUTES> = {};
