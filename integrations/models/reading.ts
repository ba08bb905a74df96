import { randomBytes } from 'node:crypto';
import type { Agent } from '../../config/agent.ts';
import { checkDecision } from '../../config/decision.ts';
import { type CheckedDecision, type Decision, failureIn } from '../../domain/decision.ts';
import { describeIssues } from '../../domain/errors.ts';
import { inexactNumberIn, isObject, jsonFault, storableText } from '../../domain/json.ts';
import { LIMITS } from '../../domain/limits.ts';
import { type ModelAnswer, type ModelCall, type Prose, textOf } from '../../domain/model-answer.ts';
import { CONTROLS, FINISH } from './controls.ts';
import { toolboxOf } from './toolbox.ts';
import { hasCallMarkup, isShapedLikeCall, writesCall } from './written-calls.ts';

/** Its `input` is the raw text where that is not JSON. */
export interface RawCall extends ModelCall {
  /** A number that the model wrote, and that `input` holds only rounded. */
  inexact?: string | undefined;
}

/** An answer as the provider gave it. */
export interface RawAnswer {
  parts: (Prose | RawCall)[];
  ending: 'complete' | keyof typeof UNFINISHED;
  remark: string | undefined;
}

type Reading = Omit<ModelAnswer, 'seen'>;
/** A decision, or what the model is told instead. */
type Move = CheckedDecision | string;

const MAX_CALLS = 100;
/** A model is told of these and may try again, where a `decide` would fail its task. */
const SLIPS = ['invalid_decision', 'invalid_output', 'empty_ending'];

const UNFINISHED = {
  cut_off: 'Your answer was cut off, so nothing in it was carried out. Answer again, and more briefly if it was long.',
  refused: 'Your answer was a refusal, so nothing in it was carried out. A person has let the task go on.',
  calls_missing: `Your answer announced a call, but none arrived, so nothing was carried out. Make the call, or end the task with ${FINISH}.`,
};
const WRITTEN_CALL = `Your answer holds a tool call written as text, so nothing was carried out. Make it as a real call, or end the task with ${FINISH}.`;

const ONLY_REASONING = `Your answer holds nothing but reasoning. Call a tool, or end the task with ${FINISH}.`;

/** A server with no parser for a model's reasoning passes that on as text, also where no answer followed it. */
function isOnlyReasoning(text: string): boolean {
  const tag = /^\s*<(think|thinking)>/.exec(text)?.[1];
  return tag !== undefined && !text.split(`</${tag}>`).slice(1).join('').trim();
}

function inexactMessage(number: string | undefined): string {
  const which = number === undefined ? 'A number in the arguments' : `The number ${storableText(number, 100)}`;
  return `${which} cannot be held exactly. Send it as text, in quotes.`;
}

async function checked(agent: Agent, wanted: Decision): Promise<Move> {
  const decision = await checkDecision(agent, wanted);
  const isSlip =
    'fail' in decision && SLIPS.includes(decision.fail) && !('fail' in wanted && wanted.fail === decision.fail);
  if (isSlip) return storableText(decision.detail ?? decision.fail, LIMITS.textLength);
  // An answer that cannot be stored would be asked for again and again, and never counted. Input and output are checked.
  return jsonFault({ ...decision, input: null, done: null }, 'The decision')?.message ?? decision;
}

function jsonIn(text: string): { value: unknown; inexact?: string | undefined } {
  const json = text.trim().replace(/^```(?:json)?|```$/gi, '');
  try {
    return { value: JSON.parse(json), inexact: inexactNumberIn(json) };
  } catch {
    return { value: text };
  }
}

/** Whether prose has a sentence that ends in a question mark. That of a link's query does not count, nor one in JSON. */
function asksSomething(text: string): boolean {
  const prose = text.replace(/^\s*<(think|thinking)>.*<\/\1>/s, '');
  return typeof jsonIn(prose).value === 'string' && /[?؟][*_"'”’»)\]]*(?:\s|$)|？/u.test(prose);
}

/** An answer with no call ends the task, and its text is the output. */
async function readText(agent: Agent, text: string): Promise<Move> {
  const names = [...toolboxOf(agent)].flatMap(([name, { tool = name }]) => [name, tool]);
  if (!failureIn(text) && writesCall(text, names)) return WRITTEN_CALL;
  if (isOnlyReasoning(text)) return ONLY_REASONING;
  if (agent.plainQuestions && !failureIn(text) && asksSomething(text)) return checked(agent, { ask: text.trim() });
  const { value, inexact } = jsonIn(text);
  const parsed = agent.output && (inexact ? inexactMessage(inexact) : await checked(agent, { done: value }));
  if (typeof parsed === 'object') return parsed;
  if (!failureIn(text) && isShapedLikeCall(text, value, names)) return WRITTEN_CALL;
  const move = await checked(agent, { done: text });
  return typeof move === 'string' ? `${parsed ?? move} Call a tool, or end the task with ${FINISH}.` : move;
}

/** An invented tool and malformed arguments become steps too, which are denied: they count as the agent's errors. */
async function readCall(agent: Agent, { name, input, inexact }: RawCall): Promise<Move> {
  const offered = toolboxOf(agent).get(name);
  const call = offered?.tool ?? name;
  const control = CONTROLS.get(name);
  if (!isObject(input) || inexact) {
    // Input that is refused is not kept, so nothing would know to mask the number.
    const mayBeSecret = agent.tools.some((tool) => tool.name === call && tool.secrets?.length);
    const message = isObject(input)
      ? inexactMessage(mayBeSecret ? undefined : inexact)
      : 'The arguments are not a valid JSON object.';
    return control ? message : { call, input: null, fault: { code: 'invalid_request', message } };
  }
  if (!control) return checked(agent, { call, input: offered?.isWrapped ? input.input : input });
  const parsed = control.input.safeParse(input);
  return parsed.success
    ? checked(agent, parsed.data)
    : `The arguments are invalid: ${describeIssues(parsed.error.issues)}`;
}

function whyOutOfPlace(calls: readonly ModelCall[], at: number, text: string): string | undefined {
  if (at >= MAX_CALLS) return `An answer may hold at most ${MAX_CALLS} calls.`;
  if (calls[at]?.name === FINISH && calls.length > 1)
    return `Call ${FINISH} by itself, after you have seen the results of your other calls.`;
  if (calls[at]?.name === FINISH && hasCallMarkup(text)) return WRITTEN_CALL;
  const stop = calls.slice(0, at).find(({ name }) => name !== FINISH && CONTROLS.has(name));
  return stop && `It came after ${stop.name}.`;
}

/** Some servers give no ID, or the same one in every answer. Others take only nine letters and digits. */
function renameRepeats(calls: readonly ModelCall[], earlier: readonly ModelAnswer[]): void {
  const used = new Set(earlier.flatMap(({ parts }) => parts.flatMap((part) => (part.type === 'call' ? part.id : []))));
  for (const call of calls) {
    if (call.id === '' || used.has(call.id)) call.id = randomBytes(5).toString('hex').slice(1);
    used.add(call.id);
  }
}

/** Works out the decisions in an answer, and what the model is to be told of each call that is not one. */
export async function readAnswer(agent: Agent, raw: RawAnswer, earlier: readonly ModelAnswer[]): Promise<Reading> {
  const parts = raw.parts.map((part) => ({ ...part }));
  const calls = parts.filter((part) => part.type === 'call');
  const unfinished = raw.ending === 'complete' ? undefined : UNFINISHED[raw.ending];
  const text = textOf(raw);
  renameRepeats(calls, earlier);

  const moves: Move[] = calls.length === 0 ? [unfinished ?? (await readText(agent, text))] : [];
  for (const [at, call] of calls.entries()) {
    const move = unfinished ?? whyOutOfPlace(calls, at, text) ?? (await readCall(agent, call));
    if (typeof move === 'string') call.problem = move;
    if (call.inexact || !isObject(call.input) || jsonFault(call.input, 'The input')) call.input = null;
    delete call.inexact;
    moves.push(move);
  }
  const decisions = moves.filter((move) => typeof move !== 'string');
  const problem = decisions.length === 0 ? moves.find((move) => typeof move === 'string') : undefined;
  return { parts, decisions, problem, isRefusal: raw.ending === 'refused', remark: raw.remark };
}
