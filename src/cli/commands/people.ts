import type { Noun } from '../route-command.ts';

export const PEOPLE_NOUNS: Noun[] = [];
