import type { Positioned } from '../columns.ts';

export interface SessionRow {
  id: string;
  /** A keyed digest of the cookie's value. */
  hash: string;
  subject: string;
  /** Null for a sign-in through OpenID Connect. */
  keyId: string | null;
  roles: string;
  groupNames: string;
  createdAt: number;
  expiresAt: number;
}

export interface PeopleTables {
  sessions: Positioned<SessionRow>;
  signInLinks: { hash: string; keyId: string; expiresAt: number };
  /** The groups that a person was in when they last voted in a task. */
  voterGroups: { taskId: string; subject: string; groupNames: string };
}
