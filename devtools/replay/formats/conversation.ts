import { PalierError } from '../../../domain/errors.ts';
import { isObject } from '../../../domain/json.ts';
import { aiSdkEvents, invocationEvents } from './ai-sdk.ts';
import { anthropicEvents } from './anthropic.ts';
import { langChainEvents, langChainMessage } from './langchain.ts';
import { openAiChatEvents } from './openai-chat.ts';
import { isResponsesItem, responsesEvents } from './openai-responses.ts';
import { Pairing, type Step, type ToolEvent, unreadable } from './tool-events.ts';

const ROLES = ['system', 'developer', 'user', 'assistant', 'tool', 'function', 'data'];
const FOREIGN_KEY = /^(tool_?use|tool_?result|tool_?call|function_?(call|response)|part_kind)$/i;
const FOREIGN_TYPE = /^(tool|function)([-_]?(call|use|result|invocation))?$/i;

export function isMessage(value: unknown): boolean {
  if (!isObject(value) || ['messages', 'steps', 'task_id'].some((key) => key in value)) return false;
  return 'role' in value || isResponsesItem(value) || langChainMessage(value) !== undefined;
}

const isConversation = (value: unknown): value is unknown[] => Array.isArray(value) && isMessage(value[0]);

/** The messages of a run, if it is a conversation and not a list of Palier's own steps. */
export function conversationIn(run: Record<string, unknown>, source: string): unknown {
  // The AI SDK's result, which has `steps` of its own, and LangGraph's state.
  const holder = [run.response, run.values].find((each) => isObject(each) && isConversation(each.messages));
  const hasOwnSteps = Array.isArray(run.steps) && (!holder || run.steps.some((step) => isObject(step) && step.tool));
  if (hasOwnSteps) return undefined;
  const lists = Object.values(run).filter(isConversation);
  const messages = run.messages ?? (lists.length === 0 && isObject(holder) ? holder.messages : undefined);
  if (messages !== undefined) return messages;
  if (lists.length === 2 && isConversation(run.input) && isConversation(run.output))
    return [...run.input, ...run.output];
  if (lists.length <= 1) return lists[0];
  throw new PalierError(
    'invalid_file',
    `${source} holds several lists of messages. Put the conversation under "messages".`,
  );
}

function blockEvents(blocks: unknown, where: string, isResult = false): ToolEvent[] {
  if (!Array.isArray(blocks)) return [];
  return blocks.flatMap((block, at) => {
    if (!isObject(block)) return [];
    const events = anthropicEvents(block, `${where}[${at}]`) ?? aiSdkEvents(block, `${where}[${at}]`, blocks);
    // A call in another format would otherwise be read as no call. A tool's result may hold anything.
    const isForeign = FOREIGN_TYPE.test(String(block.type)) || Object.keys(block).some((key) => FOREIGN_KEY.test(key));
    if (!events && isForeign && !isResult) throw unreadable(`${where}[${at}]`);
    return events ?? [];
  });
}

function eventsIn(message: unknown, where: string): ToolEvent[] {
  if (!isObject(message)) throw unreadable(where);
  if (isResponsesItem(message)) return responsesEvents(message, where);
  const chained = langChainMessage(message);
  if (chained) return langChainEvents(chained, where) ?? blockEvents(chained.fields.content, `${where}.content`);
  if (!ROLES.includes(String(message.role)) || message.toolCalls) throw unreadable(where);

  // A gateway that translates between formats may log a call in both, and so does version 4 of the AI SDK.
  const readers = [
    () => blockEvents(message.content, `${where}.content`, Boolean(message.tool_call_id)),
    () => blockEvents(message.parts, `${where}.parts`),
    () =>
      [message.toolInvocations ?? []]
        .flat()
        .flatMap((each, at) => invocationEvents(each, `${where}.toolInvocations[${at}]`)),
  ];
  for (const read of readers) {
    const events = read();
    if (events.length > 0) return events;
  }
  return openAiChatEvents(message, where);
}

/** The formats tell of tools in different fields, so each message shows which it is in. */
export function stepsIn(messages: unknown, source: string): Step[] {
  if (!Array.isArray(messages)) throw new PalierError('invalid_file', `${source}: "messages" must be a list.`);
  const pairing = new Pairing();
  for (const [at, message] of messages.entries()) {
    const where = `${source}: messages[${at}]`;
    const events = eventsIn(message, where);
    const { kind, fields } = langChainMessage(Object(message)) ?? {
      kind: Object(message).role,
      fields: Object(message),
    };
    if (kind === 'user' || kind === 'human') pairing.hear(fields.parts ?? fields.content);
    // One answer of the Responses API is several items in a row.
    const isItem = isResponsesItem(message);
    if (!isItem) pairing.beginAnswer();
    for (const event of events) {
      if (event.type === 'call') pairing.call(event);
      else if (!pairing.result(event))
        throw new PalierError('invalid_file', `${where} holds a result that answers no call before it.`);
    }
    if (!isItem || events[0]?.type === 'result') pairing.beginAnswer();
  }
  return pairing.steps;
}
