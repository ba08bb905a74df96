import type { Routes } from '../domain/routes.ts';
import { agents } from './agents.ts';
import { alerts } from './alerts.ts';
import { approvals } from './approvals.ts';
import type { Handlers } from './caller.ts';
import { caps } from './caps.ts';
import { drafts } from './drafts.ts';
import { evidence } from './evidence.ts';
import { grants } from './grants.ts';
import { inbox } from './inbox.ts';
import { journal } from './journal.ts';
import { keys } from './keys.ts';
import { messages } from './messages.ts';
import { notifications } from './notifications.ts';
import { operations } from './operations.ts';
import { outside } from './outside.ts';
import { plans } from './plans.ts';
import { policy } from './policy.ts';
import { reviews } from './reviews.ts';
import { sessions } from './sessions.ts';
import { tasks } from './tasks.ts';
import { teams } from './teams.ts';

/** What answers each route. */
export const HANDLERS: { [Noun in keyof Routes]: Handlers<Noun> } = {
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
  outside,
  inbox,
  teams,
  caps,
  sessions,
  notifications,
};
