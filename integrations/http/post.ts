import { Webhook } from 'standardwebhooks';
import type { ResolvedChannel } from '../../config/channel.ts';
import { codeOf, hasName } from '../../domain/errors.ts';
import type { Notice } from '../../domain/notifications.ts';
import { VERSION } from '../../domain/version.ts';
import { retryAfterMs } from '../adapters.ts';
import { slackMessage } from '../slack/message.ts';

const LONGEST_WAIT_MS = 3_600_000;
/** The answers after which trying again is of no use. Slack gives these for a revoked or archived destination. */
const FINAL = { webhook: [410], slack: [400, 403, 404, 410] };

export interface Failure {
  /** A status or a code. The text of an error or an answer could repeat the address, which may be a secret. */
  error: string;
  isFinal: boolean;
  retryAfterMs?: number | undefined;
}

function signatureHeaders(secrets: string[], id: string, body: string): Record<string, string> {
  const now = new Date();
  return {
    'webhook-id': id,
    'webhook-timestamp': String(Math.floor(now.getTime() / 1000)),
    'webhook-signature': secrets.map((secret) => new Webhook(secret).sign(id, now, body)).join(' '),
  };
}

function retryAfterOf({ headers }: Response): number | undefined {
  const ms = retryAfterMs({ 'retry-after': headers.get('retry-after') }, Date.now());
  return ms ? Math.min(ms, LONGEST_WAIT_MS) : undefined;
}

/** Makes one attempt, and says why it failed if it did. A redirect is a failure, and is not followed. */
export async function post(channel: ResolvedChannel, id: string, notice: Notice): Promise<Failure | undefined> {
  const body = JSON.stringify(channel.type === 'slack' ? slackMessage(notice) : notice);
  const headers = {
    'content-type': 'application/json',
    'user-agent': `Palier/${VERSION}`,
    ...(channel.type === 'webhook' ? signatureHeaders(channel.secret, id, body) : {}),
  };
  try {
    const signal = AbortSignal.timeout(channel.timeoutMs);
    const response = await fetch(channel.url, { method: 'POST', headers, body, signal, redirect: 'manual' });
    await response.body?.cancel().catch(() => {});
    if (response.ok) return undefined;
    const { status } = response;
    return {
      error: `HTTP ${status}`,
      isFinal: FINAL[channel.type].includes(status),
      retryAfterMs: retryAfterOf(response),
    };
  } catch (error) {
    if (hasName(error, 'TimeoutError')) return { error: `No answer in ${channel.timeoutMs} ms`, isFinal: false };
    return { error: codeOf((error as Error).cause) ?? 'The request could not be sent', isFinal: false };
  }
}
