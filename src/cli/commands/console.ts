import type { Noun } from '../route-command.ts';

export const CONSOLE_NOUNS: Noun[] = [];
