import { isObject } from '../../../domain/json.ts';
import { anthropicEvents } from './anthropic.ts';
import { Pairing, type Step, unreadable } from './tool-events.ts';

/** Lines that can open a transcript and hold no message. */
const OPENINGS = ['summary', 'file-history-snapshot'];

/** A saved transcript says `sessionId`, and the output of `--output-format stream-json` says `session_id`. */
export function isTranscriptLine(value: unknown): boolean {
  if (
    !isObject(value) ||
    typeof value.type !== 'string' ||
    ['role', 'messages', 'steps', 'task_id'].some((key) => key in value)
  )
    return false;
  if (OPENINGS.includes(value.type)) return 'leafUuid' in value || 'snapshot' in value;
  const isMessageOrStart = isObject(value.message) || value.subtype === 'init' || 'uuid' in value;
  return 'sessionId' in value || ('session_id' in value && isMessageOrStart);
}

/** The runs of a transcript: one for each session, and one for each subagent of it. */
export class Transcript {
  readonly #runs = new Map<string, { pairing: Pairing; answerId: unknown }>();
  readonly #seen = new Set<unknown>();

  add(line: unknown, where: string): void {
    if (!isObject(line) || typeof line.type !== 'string') throw unreadable(where);
    const { type, message, uuid } = line;
    if (type !== 'user' && type !== 'assistant') return;
    if (!isObject(message)) throw unreadable(where);
    // A session that is resumed writes its earlier lines again.
    if (uuid !== undefined && this.#seen.has(uuid)) return;
    this.#seen.add(uuid);

    const session = line.sessionId ?? line.session_id;
    const subagent = line.parent_tool_use_id ?? (line.isSidechain ? (line.agentId ?? 'subagent') : undefined);
    const taskId = [session, subagent].filter(Boolean).join('/');
    const run = this.#runs.get(taskId) ?? { pairing: new Pairing(), answerId: undefined };
    this.#runs.set(taskId, run);
    // Each block of an answer is a line of its own.
    if (type === 'assistant' && (message.id === undefined || message.id !== run.answerId)) run.pairing.beginAnswer();
    // A subagent's prompt was written by an agent, and a summary by the model.
    if (type === 'user' && !subagent && !line.isMeta && !line.isCompactSummary) run.pairing.hear(message.content);
    if (type === 'assistant') run.answerId = message.id;

    for (const [at, block] of [message.content].flat().entries()) {
      for (const event of (isObject(block) && anthropicEvents(block, `${where}: message.content[${at}]`)) || []) {
        if (event.type === 'call') run.pairing.call(event);
        // Its call may be in the session that this one continues, which is often in another file.
        else if (!run.pairing.result(event)) [...this.#runs.values()].some(({ pairing }) => pairing.result(event));
      }
    }
  }

  runs(): { task_id: string; steps: Step[] }[] {
    return [...this.#runs].map(([taskId, { pairing }]) => ({ task_id: taskId, steps: pairing.steps }));
  }
}
