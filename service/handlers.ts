import type { Routes } from '../domain/routes.ts';
import { approvals } from './approvals.ts';
import { CONSOLE_HANDLERS } from './console.ts';
import { evidence } from './evidence.ts';
import type { HandlersOf } from './handler.ts';
import { operations } from './operations.ts';
import { OUTSIDE_HANDLERS } from './outside.ts';
import { alerts, journal } from './oversight.ts';
import { PEOPLE_HANDLERS } from './people.ts';
import { policy } from './policy.ts';
import { drafts, reviews } from './reviews.ts';
import { agents, grants, keys } from './rights.ts';
import { tasks } from './tasks.ts';
import { messages, plans } from './teams.ts';

/** What answers each route. */
export const HANDLERS: HandlersOf<Routes> = {
  tasks,
  plans,
  messages,
  approvals,
  reviews,
  evidence,
  drafts,
  operations,
  grants,
  agents,
  keys,
  journal,
  alerts,
  policy,
  ...OUTSIDE_HANDLERS,
  ...CONSOLE_HANDLERS,
  ...PEOPLE_HANDLERS,
};
