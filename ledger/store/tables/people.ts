import type { Notification, NotificationStatus } from '../../../domain/notifications.ts';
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

export interface ChannelRow {
  name: string;
  /** As JSON: what it wants, and how far waits and alerts have been read for it. */
  terms: string;
  cursors: string;
  /** When a worker that has it was last known to be alive. */
  seenAt: number;
}

export interface NotificationRow {
  id: string;
  channel: string;
  event: Notification['event'];
  /** The wait or the alert. A test has none, and no agent. */
  aboutId: string | null;
  taskId: string | null;
  identity: string | null;
  version: string | null;
  status: NotificationStatus;
  /** When its workflow is next to be started. */
  dueAt: number;
  round: number;
  attempts: number;
  error: string | null;
  createdAt: number;
}

export interface PeopleTables {
  channels: ChannelRow;
  notifications: Positioned<NotificationRow>;
  /** The counts behind the metrics, with how far the journal has been read for them, as JSON. */
  tallies: { name: string; revision: number; state: string };
  sessions: Positioned<SessionRow>;
  signInLinks: { hash: string; keyId: string; expiresAt: number };
  /** The groups that a person was in when they last voted in a task. */
  voterGroups: { taskId: string; subject: string; groupNames: string };
}
