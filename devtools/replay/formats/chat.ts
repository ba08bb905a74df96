import { PalierError, validate } from '../../../domain/errors.ts';
import { isObject } from '../../../domain/json.ts';
import { anthropicEvents } from './anthropic.ts';
import type { ToolEvent } from './events.ts';
import { OpenAiMessage, openAiEvents } from './openai.ts';

/** A step of Palier's own format. */
interface Step {
  tool: string;
  args: unknown;
  result?: unknown;
  error?: boolean;
}

export function isMessage(value: unknown): boolean {
  return isObject(value) && 'role' in value && !['messages', 'steps', 'task_id'].some((key) => key in value);
}

/** The key under which a run holds its messages: `messages`, or else the only list of messages that it has. */
export function conversationIn(run: Record<string, unknown>, source: string): string | undefined {
  if (run.messages !== undefined && run.messages !== null) return 'messages';
  const keys = Object.entries(run).flatMap(([key, value]) => (Array.isArray(value) && isMessage(value[0]) ? key : []));
  if (keys.length <= 1) return keys[0];
  throw new PalierError(
    'invalid_file',
    `${source} holds several lists of messages. Put the conversation under "messages".`,
  );
}

/** Read as one of our two formats, a log of another would pass for a run that called nothing. */
function isForeign(message: Record<string, unknown>): boolean {
  const isForeignCall = (block: unknown): boolean =>
    isObject(block) && ('toolUse' in block || /^(tool|function)[-_]?call$/i.test(String(block.type)));
  return (
    ['parts', 'toolCalls', 'toolInvocations'].some((key) => message[key]) ||
    [message.content].flat().some(isForeignCall)
  );
}

function eventsIn(value: unknown, where: string): ToolEvent[] {
  if (isObject(value) && isForeign(value))
    throw new PalierError('invalid_file', `${where} is in neither the OpenAI chat nor the Anthropic messages format.`);
  const message = validate(OpenAiMessage, value, where, 'invalid_file');
  const blocks = anthropicEvents(message.content, where);
  // A gateway that translates between the formats may log a call in both.
  return blocks.length > 0 ? blocks : openAiEvents(message);
}

/**
 * The calls of a conversation in the order in which they were made, each with its result. The two formats tell of tools
 * in different fields, so each message shows which it is in.
 */
export function stepsIn(messages: unknown, source: string): Step[] {
  if (!Array.isArray(messages)) throw new PalierError('invalid_file', `${source}: "messages" must be a list.`);
  const steps: Step[] = [];
  const unanswered = new Map<string, Step[]>();
  for (const [at, message] of messages.entries()) {
    const where = `${source}: messages[${at}]`;
    const events = eventsIn(message, where);
    // Some servers use the same IDs in every answer, so a result belongs to the latest answer with its ID.
    for (const { type, id } of events) if (type === 'call') unanswered.set(id, []);
    for (const event of events) {
      if (event.type === 'call') {
        const step = { tool: event.tool, args: event.args };
        steps.push(step);
        unanswered.get(event.id)?.push(step);
        continue;
      }
      const step = unanswered.get(event.id)?.shift();
      if (!step) throw new PalierError('invalid_file', `${where} holds a result that answers no call before it.`);
      Object.assign(step, { result: event.result, error: event.error });
    }
  }
  return steps;
}
