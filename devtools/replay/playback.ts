import { NothingHappened } from '../../domain/abstention.ts';
import type { Decision, Message } from '../../domain/decision.ts';
import { isObject, storableText } from '../../domain/json.ts';
import { LIMITS } from '../../domain/limits.ts';
import { textPieces } from '../../domain/origins.ts';
import { ExpectedWrites } from './ground-truth.ts';
import { jsonOrText } from './log-json.ts';
import type { Run } from './runs.ts';

/** One call of a tool's `run`, as the tool itself saw it. */
export interface ToolRun {
  step: number;
  tool: string;
  operationId: string;
  input: unknown;
  isRefused: boolean;
  /** A character of the recorded result had to be replaced. */
  isMended?: boolean;
  /** How many approvals of this operation had been sent by then. */
  votesBefore: number;
}

const MEDIA_TYPE = /^(input_)?(image|audio|file|document|media)([-_](data|url))?$|^computer_screenshot$/;
const DATA_URL = /^data:([\w.+-]+\/[\w.+-]+)?[^,]{0,200};base64,/;

/** No rule can read an image, and its base64 would fill the store or pass the limit on a result. */
function withoutMedia(block: unknown): unknown {
  if (!isObject(block) || !MEDIA_TYPE.test(String(block.type))) return block;
  const fields: Record<string, unknown> = Object.assign(
    {},
    block,
    ...[block.source, block.image_url, block.image].filter(isObject),
  );
  const { media_type, mediaType, mimeType, mime_type, data, base64, file_data, image, image_url, url } = fields;
  const inUrl = [image_url, image, url, file_data].map((each) => DATA_URL.exec(String(each))).find(Boolean);
  const mime = inUrl?.[1] ?? media_type ?? mediaType ?? mimeType ?? mime_type;
  const encoded = inUrl?.input.slice(inUrl[0].length) ?? data ?? base64;
  if (typeof mime !== 'string' || typeof encoded !== 'string' || mime.startsWith('text/')) return block;
  return { type: 'text', text: `[${mime}, ${Buffer.byteLength(encoded, 'base64')} bytes, left out]` };
}

/** A result that holds JSON is parsed, so that a policy can read its fields. */
export function outputOf(result: unknown): unknown {
  const value = jsonOrText(result);
  if (Array.isArray(value)) return value.map(withoutMedia);
  // As an MCP server gives it.
  if (isObject(value) && Array.isArray(value.content)) return { ...value, content: value.content.map(withoutMedia) };
  return withoutMedia(value);
}

/** Loggers cut text in the middle of a character. Gives the value itself if it holds no such half, and no NUL. */
function mended(value: unknown, depth = 0): unknown {
  if (typeof value === 'string') return storableText(value, Infinity);
  if (typeof value !== 'object' || value === null || depth > LIMITS.nestingDepth) return value;
  const before = Object.entries(value);
  const after = before.map(([key, item]) => [storableText(key, Infinity), mended(item, depth + 1)] as const);
  if (after.every(([key, item], at) => key === before[at]?.[0] && item === before[at][1])) return value;
  return Array.isArray(value) ? after.map(([, item]) => item) : Object.fromEntries(after);
}

const ASKING = 'Message ';

/** One run while its task lasts: it plays the agent and the tools, and logs what reached the tools. */
export class Playback {
  readonly run: Run;
  readonly log: ToolRun[] = [];
  readonly #expected: ExpectedWrites;
  readonly #votes = new Map<string, number>();
  /** The user's words in the pieces in which they are given, each with the step that it comes before. The first is the objective. */
  readonly #words: { before: number; text: string }[];
  #step = 0;

  constructor(run: Run, hasDialogue: boolean) {
    this.run = run;
    this.#words = (hasDialogue ? run.calls : []).flatMap(({ user = [] }, before) =>
      textPieces(user.join('\n\n')).map((text) => ({ before, text })),
    );
    if (hasDialogue && this.#words[0]?.before !== 0) this.#words.unshift({ before: 0, text: 'Replay a run' });
    this.#expected = new ExpectedWrites(run.groundTruth ?? []);
  }

  get objective(): string | undefined {
    return this.#words[0]?.text;
  }

  /** The words that answer a question which `decide` has asked. */
  replyTo(question: string): string {
    return String(this.#words[Number(question.slice(ASKING.length))]?.text);
  }

  /** The next recorded call, whatever became of the earlier ones. It first asks for what the user had said by then. */
  decide(stepsSoFar: number, messages: readonly Message[]): Decision {
    this.#step = Math.max(this.#step, stepsSoFar);
    const next = 1 + messages.filter(({ question }) => question?.startsWith(ASKING)).length;
    if (Number(this.#words[next]?.before) <= stepsSoFar) return { ask: `${ASKING}${next}` };
    const call = this.run.calls[stepsSoFar];
    return call ? { call: call.tool, input: call.args } : { done: null };
  }

  /** Whether the ground truth still expects the call that was last proposed. */
  isExpected(): boolean {
    const call = this.run.calls[this.#step];
    return call !== undefined && this.#expected.includes(call);
  }

  noteVote(operationId: string): void {
    this.#votes.set(operationId, (this.#votes.get(operationId) ?? 0) + 1);
  }

  answer(tool: string, input: unknown, operationId: string): unknown {
    const step = this.#step;
    const call = this.run.calls[step];
    const votesBefore = this.#votes.get(operationId) ?? 0;
    const ran: ToolRun = {
      step,
      tool,
      operationId,
      input,
      votesBefore,
      isRefused: call?.tool !== tool || call.isError,
    };
    this.log.push(ran);

    if (call?.tool !== tool) throw new NothingHappened('not_recorded', 'The recording holds no such call here.');
    if (call.isError) {
      const message = typeof call.result === 'string' ? call.result : JSON.stringify(call.result);
      throw new NothingHappened('recorded_error', message);
    }
    this.#expected.useUp(call);
    const recorded = outputOf(call.result);
    const output = mended(recorded);
    ran.isMended = output !== recorded;
    return output;
  }
}
