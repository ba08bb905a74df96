import { randomUUID } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import { z } from 'zod';
import { activeTraceparent } from '../../client/client.ts';
import { remoteApi } from '../../client/remote.ts';
import { Callback } from '../../config/tool.ts';
import { codeOf, messageOf, PalierError, validate } from '../../domain/errors.ts';
import { storableText } from '../../domain/json.ts';
import { plainDigest } from '../../domain/keyring.ts';
import { LIMITS } from '../../domain/limits.ts';
import { mayNeedApproval, textPieces } from '../../domain/origins.ts';
import { hasSucceeded, inWords, type MakeCall, type Offer, type OutsideCall, RESENT } from '../../domain/outside.ts';
import { awaitCall, type Outside, throughOutage } from '../../domain/outside-wait.ts';
import { listedName, listedSchema } from '../../domain/tool-listing.ts';

// What `govern` does under every framework. It turns the framework's tool calls into an outside agent's, and keeps
// nothing that another process would need: a write is found again by the ID that the model gave it.

type PerRun<Context> = string | ((context: Context) => string | undefined);

export interface GovernOptions<Context> {
  /** Default: `PALIER_URL`. */
  url?: string;
  /** A key from `palier outside key`. Default: `PALIER_API_KEY`. */
  apiKey?: string;
  /** In place of those two: what `asAgent` of `palier/testing` gives. */
  outside?: Outside;
  /** The conversation. Default: each run is one. */
  session?: PerRun<Context>;
  /** What approvers are told that the user wants. Default: the user's last message, where the framework shows it. */
  objective?: PerRun<Context>;
  /** Set it if an outsider or another agent wrote the user's messages, so that they vouch for no destination. */
  untrusted?: boolean;
  /** Whether a call that needs a person is awaited, or interrupts the run. Default: `wait`. */
  approval?: 'wait' | 'interrupt';
  /** The names of the tools to give. Default: all of the key's agent. */
  only?: string[];
}

const perRun = z.union([z.string(), Callback]).optional();
const OptionsShape = z.strictObject({
  url: z.string().optional(),
  apiKey: z.string().optional(),
  outside: z.object({ call: Callback }).optional(),
  session: perRun,
  objective: perRun,
  untrusted: z.boolean().optional(),
  approval: z.enum(['wait', 'interrupt']).optional(),
  only: z.array(z.string()).optional(),
});

export interface GovernedTool
  extends Pick<Offer['tools'][number], 'description' | 'inputSchema' | 'effect' | 'sensitive'> {
  /** As providers accept it, and as Palier knows it. */
  name: string;
  ownName: string;
  /** Whether a call of it can come to wait for an approver. */
  mayAsk: boolean;
}

/** One tool call of a model. */
export interface Use<Context> {
  tool: GovernedTool;
  callId: string;
  /** How many earlier calls of the conversation had that ID, as with a provider that gives the same in every answer. */
  namesakes?: number | undefined;
  input?: unknown;
  context: Context;
  /** The framework's own name for the conversation, or else an object that lasts as long as the run. */
  run: string | object;
  /** Equal for the calls of one answer of the model. */
  turn?: number | undefined;
  /** Oldest first. */
  userMessages?: string[] | undefined;
  signal?: AbortSignal | undefined;
}

/** A run whose program names no session. */
interface Run {
  name: string;
  session: string;
}

/** A call as it stands, or the words in which it was not taken. */
type Answer = OutsideCall | string;

/** What the model can be told and work round. Any other failure is the program's to handle. */
const REFUSALS = [
  'invalid_request',
  'too_large',
  'wrong_status',
  'task_closed',
  'task_busy',
  'agent_suspended',
  'too_many_tasks',
];

/** What a tool gives without Palier, unless there is more that the model must know. */
function resultOf(answer: Answer): unknown {
  if (typeof answer === 'string') return answer;
  const { status, message, error, output = null, editedInput, warning, messages } = answer;
  const notes = [error?.message, warning, messages && error?.code !== 'message_unread' && inWords(messages)].filter(
    Boolean,
  );
  if (hasSucceeded(answer) && editedInput === undefined && notes.length === 0) return output;
  return {
    status,
    message: [message.replace(RESENT, '').trim(), ...notes].join(' '),
    editedInput,
    output: answer.output,
  };
}

export class Governor<Context> {
  readonly tools: GovernedTool[];
  readonly interrupts: boolean;
  readonly #outside: Outside;
  readonly #options: GovernOptions<Context>;
  readonly #runs = new WeakMap<object, Run>();
  /** The calls that have been sent, and whose result the framework has yet to ask for. */
  readonly #sent = new LRUCache<string, Promise<Answer>>({ max: 10_000 });
  /** For each session: its last call, and the refusal that holds for the rest of a turn. */
  readonly #sessions = new LRUCache<string, { last: Promise<unknown>; unread?: [turn: unknown, OutsideCall] }>({
    max: 10_000,
  });

  constructor(outside: Outside, { agent, tools }: Offer, options: GovernOptions<Context>) {
    const names = tools.map(({ name }) => name);
    const unknown = options.only?.find((name) => !names.includes(name));
    if (unknown) throw new PalierError('unknown_tool', `${agent} has no tool ${unknown}. It has: ${names.join(', ')}.`);
    this.tools = tools
      .filter(({ name }) => options.only?.includes(name) ?? true)
      .map((tool) => ({
        ...tool,
        name: listedName(tool.name, names),
        ownName: tool.name,
        mayAsk: mayNeedApproval(tool),
        inputSchema: listedSchema(tool.inputSchema),
      }));
    this.interrupts = options.approval === 'interrupt';
    this.#outside = outside;
    this.#options = options;
  }

  static async open<Context>(options: GovernOptions<Context>): Promise<Governor<Context>> {
    validate(OptionsShape, options, 'govern', 'invalid_config');
    const { url = process.env.PALIER_URL ?? '', apiKey = process.env.PALIER_API_KEY } = options;
    const outside =
      options.outside ?? remoteApi({ url, apiKey, traceparent: activeTraceparent, timeoutMs: 60_000 }).outside;
    return new Governor(outside, await outside.tools(), options);
  }

  /** Sends a call, and gives it if it then waits for a person. */
  async waitsForPerson(use: Use<Context>): Promise<OutsideCall | undefined> {
    const answer = await this.#follow(use, true);
    return typeof answer === 'object' && answer.pending ? answer : undefined;
  }

  /** Sends a call unless it has been, waits until Palier has ended it, and gives what the model is to see. */
  result(use: Use<Context>): Promise<unknown> {
    return this.#follow(use, false)
      .then(resultOf)
      .finally(() => this.#sent.delete(this.#nameOf(use)));
  }

  /** Takes back a call that was refused in the framework. Gives it if that came too late. */
  async withdraw(use: Use<Context>): Promise<OutsideCall | undefined> {
    const sent = await this.#sent.get(this.#nameOf(use));
    for (const name of typeof sent === 'object' ? [sent.operationId] : this.#keysOf(use).toReversed()) {
      const call = await throughOutage(() => this.#outside.withdraw(name)).catch((error: unknown) => {
        if (codeOf(error) !== 'not_found') throw error;
      });
      if (call) this.#rejoin(use, call);
      if (call)
        return use.tool.mayAsk && (call.pending || hasSucceeded(call) || call.output !== undefined) ? call : undefined;
    }
    return undefined;
  }

  #option(name: 'session' | 'objective', { context }: Use<Context>): string | undefined {
    const option = this.#options[name];
    return typeof option === 'function' ? option(context) : option;
  }

  /** Undefined if only this process knows the conversation. */
  #namedSession(use: Use<Context>): string | undefined {
    return this.#option('session', use) ?? (typeof use.run === 'string' ? use.run : undefined);
  }

  #runOf({ run }: Use<Context>): Run {
    const name = `run-${randomUUID()}`;
    const known = this.#runs.get(run as object) ?? { name, session: name };
    this.#runs.set(run as object, known);
    return known;
  }

  /** A run that has been resumed learns its session again from the call at which it stopped. */
  #rejoin(use: Use<Context>, { session }: OutsideCall): void {
    if (this.interrupts && this.#namedSession(use) === undefined && session?.startsWith('run-'))
      this.#runOf(use).session = session;
  }

  #nameOf(use: Use<Context>): string {
    const run = this.#namedSession(use) ?? this.#runOf(use).name;
    return JSON.stringify([run, use.tool.name, use.callId, use.namesakes, use.input]);
  }

  /** Another run may have had the same ID, so a key that is taken gives way to one that covers the input. */
  #keysOf(use: Use<Context>): string[] {
    const call = [this.#namedSession(use) ?? null, use.tool.ownName, use.callId, use.namesakes ?? 0];
    return [plainDigest(call), plainDigest([...call, use.input ?? null])];
  }

  async #submit(use: Use<Context>, session: string): Promise<Answer> {
    const { tool, input, signal, userMessages = [] } = use;
    const wanted = storableText(this.#option('objective', use) ?? userMessages.at(-1) ?? '', LIMITS.textLength).trim();
    const call: MakeCall = {
      tool: tool.ownName,
      input,
      session,
      objective: wanted || undefined,
      userMessages: tool.sensitive && userMessages.flatMap(textPieces).slice(-LIMITS.userMessages),
      untrusted: this.#options.untrusted,
      waitMs: 0,
      timeoutMs: 0,
    };
    const send = (idempotencyKey: string = randomUUID()): Promise<OutsideCall> =>
      throughOutage(() => this.#outside.call({ ...call, idempotencyKey }), signal);
    try {
      // A read that is made again should see the world as it is then.
      const [key, spareKey] = tool.mayAsk ? this.#keysOf(use) : [];
      return await send(key).catch<OutsideCall>((error: unknown) =>
        codeOf(error) === 'task_conflict' ? send(spareKey) : Promise.reject(error),
      );
    } catch (error) {
      if (REFUSALS.includes(String(codeOf(error))))
        return `Palier did not take this call (${codeOf(error)}): ${messageOf(error)}`;
      throw error;
    }
  }

  /** One at a time, so that calls keep the model's order, and a message stops every write that was chosen without it. */
  #send(use: Use<Context>): Promise<Answer> {
    const named = this.#namedSession(use);
    const name = named ?? this.#runOf(use).name;
    const state = this.#sessions.get(name) ?? { last: Promise.resolve() };
    this.#sessions.set(name, state);
    const sent = state.last.then(async () => {
      use.signal?.throwIfAborted();
      if (state.unread?.[0] !== use.turn) state.unread = undefined;
      if (state.unread && use.tool.mayAsk) return state.unread[1];
      const answer = await this.#submit(use, named ?? this.#runOf(use).session);
      if (typeof answer === 'object') this.#rejoin(use, answer);
      if (typeof answer === 'object' && answer.error?.code === 'message_unread' && use.turn !== undefined)
        state.unread = [use.turn, answer];
      return answer;
    });
    state.last = sent.catch(() => {});
    return sent;
  }

  async #follow(use: Use<Context>, untilPerson: boolean): Promise<Answer> {
    const { signal } = use;
    const name = this.#nameOf(use);
    const following = (this.#sent.get(name) ?? this.#send(use)).then<Answer>((sent) =>
      typeof sent === 'string' ? sent : awaitCall(this.#outside, sent, { signal, untilPerson }),
    );
    this.#sent.set(name, following);
    try {
      const answer = await following;
      if (typeof answer === 'string' || !answer.pending || !signal?.aborted) return answer;
      await this.withdraw(use);
      throw signal.reason;
    } catch (error) {
      this.#sent.delete(name);
      if (codeOf(error) !== 'unavailable' && codeOf(error) !== 'internal') throw error;
      const message = `It is not known what came of ${use.tool.name}, which may yet run. Do not try another way. ${messageOf(error)}`;
      throw new PalierError('unavailable', message, { cause: error });
    }
  }
}
