import type { Noun } from '../route-command.ts';

export const OUTSIDE_NOUNS: Noun[] = [];
