/** What the workflow that delivers a notification is told. It holds no address, secret or text, and imports nothing. */

export const NOTIFY_WORKFLOW = 'notify';

export interface Delivery {
  id: string;
  /** Counts the times that a person has had it sent again. */
  round: number;
  /** Polled by the workers that know the channel's address. */
  queue: string;
  timeoutMs: number;
  firstRetryMs: number;
  retryForMs: number;
}

export interface ChannelActivities {
  deliver(id: string): Promise<void>;
}

export interface GiveUpActivities {
  giveUp(id: string, round: number): Promise<void>;
}
