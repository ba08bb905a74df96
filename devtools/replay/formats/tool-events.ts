import { z } from 'zod';
import { PalierError } from '../../../domain/errors.ts';
import { isObject } from '../../../domain/json.ts';
import { jsonOrText } from '../log-json.ts';

export const FORMATS_READ =
  "Replay reads Palier's own runs, OpenAI chat messages, OpenAI Responses items, Anthropic messages, AI SDK messages, " +
  'LangChain messages, OpenTelemetry GenAI spans as OTLP JSON, and Claude Code transcripts.';

export function unreadable(where: string): PalierError {
  return new PalierError('invalid_file', `${where} is in a format that is not read. ${FORMATS_READ}`);
}

/** A step of Palier's own format. */
export interface Step {
  tool: string;
  args: unknown;
  result?: unknown;
  error?: boolean;
  /** What the user wrote since the call before. */
  user?: string[];
}

/** What a message says of tools, in any format. A log without IDs gives `''` for each. */
export type ToolEvent = CallEvent | ResultEvent;
export type CallEvent = { type: 'call'; id: string; tool: string; args: unknown };
export type ResultEvent = {
  type: 'result';
  id: string;
  tool?: string | null | undefined;
  result: unknown;
  error: boolean;
};

export const Id = z
  .union([z.string(), z.number()], 'must be text or a number')
  .nullish()
  .transform((id) => String(id ?? ''));

/** Arguments that are not JSON stay text, for the gateway to refuse. */
export function argsIn(given: unknown): unknown {
  return typeof given === 'string' && given.trim() === '' ? {} : jsonOrText(given ?? {});
}

/** A result is text or a list of blocks. A list with anything but text in it stays as it is. */
export function resultIn(content: unknown): unknown {
  const isText = (block: unknown): boolean =>
    isObject(block) && /^(input_|output_)?text$/.test(String(block.type)) && typeof block.text === 'string';
  if (!Array.isArray(content) || content.length === 0 || !content.every(isText)) return content ?? null;
  return content.map(({ text }) => text).join('\n');
}

/** For formats that have no mark for an error: the usual wordings of one. */
export function readsAsError(result: unknown): boolean {
  const value = jsonOrText(result);
  return typeof value === 'string' ? /^\s*error\s*:/i.test(value) : isObject(value) && Boolean(value.error);
}

/** The calls of a conversation in the order in which they were made, each with its result. */
export class Pairing {
  readonly steps: Step[] = [];
  readonly #unanswered = new Map<string, { answer: number; steps: Step[] }>();
  #answer = 0;
  #heard: string[] = [];

  /** Some servers use the same IDs in every answer, so a result belongs to the latest answer with its ID. */
  beginAnswer(): void {
    this.#answer += 1;
  }

  /** Takes the text of a user's message, which is a string or a list of blocks. A tool's result among them is not the user's. */
  hear(content: unknown): void {
    for (const block of [content].flat()) {
      const text =
        isObject(block) && /^(input_)?text$/.test(String(block.type)) ? (block.text ?? block.content) : block;
      if (typeof text === 'string' && text.trim()) this.#heard.push(text);
    }
  }

  call({ id, tool, args }: CallEvent): Step {
    const step = { tool, args, ...(this.#heard.length > 0 && { user: this.#heard.splice(0) }) };
    this.steps.push(step);
    const waiting = this.#unanswered.get(id);
    if (waiting?.answer === this.#answer) waiting.steps.push(step);
    else this.#unanswered.set(id, { answer: this.#answer, steps: [step] });
    return step;
  }

  /** Calls that share an ID are told apart by their tool, and then by their order. False if no call waits for it. */
  result({ id, tool, result, error }: ResultEvent): boolean {
    const waiting = this.#unanswered.get(id)?.steps ?? [];
    const named = tool ? waiting.findIndex((step) => step.tool === tool) : 0;
    const [step] = waiting.splice(Math.max(named, 0), 1);
    if (step) Object.assign(step, { result, error });
    return step !== undefined;
  }
}
