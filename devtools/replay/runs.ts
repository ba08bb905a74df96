import { createHash } from 'node:crypto';
import { z } from 'zod';
import { messageOf, PalierError, validate } from '../../domain/errors.ts';
import { isObject } from '../../domain/json.ts';
import { LIMITS } from '../../domain/limits.ts';
import { Name } from '../../domain/words.ts';
import { conversationIn, stepsIn } from './formats/conversation.ts';
import { FORMATS_READ } from './formats/tool-events.ts';
import { exactInput } from './log-json.ts';
import { type LogRecord, readRecords, SHAPE_HINT } from './records.ts';

const MAX_STEPS = 100_000;
/** Palier's limit on nesting, plus the three levels around an input: the run, its list of steps and the step. */
const MAX_DEPTH = LIMITS.nestingDepth + 3;

export interface Call {
  /** Always a valid Palier name. */
  tool: string;
  /** As recorded, even if invalid: refusing it is the gateway's job. */
  args: unknown;
}

export interface RecordedCall extends Call {
  recordedName: string;
  result: unknown;
  isError: boolean;
  isWrite: boolean | undefined;
  /** What the user wrote since the call before. */
  user?: string[];
}

/** A run in the one shape that the rest of the replay knows, whatever the format of its log. */
export interface Run {
  file: string;
  /** The file, with the line or the place in a list. */
  source: string;
  taskId: string | undefined;
  trial: string | undefined;
  calls: RecordedCall[];
  /** Empty if nothing should have been done, and undefined if nobody has said. */
  groundTruth: Call[] | undefined;
  /** In the recording, a limit on steps or time ended it. */
  hasEndedAtLimit: boolean;
  isSuccessful: boolean;
}

const Label = z.union([z.string(), z.number()], 'must be text or a number').nullish();
const Asked = z.object({ tool: z.string(), args: z.unknown().default({}) });
const Answered = Asked.extend({
  result: z.unknown().default(null),
  error: z.boolean().nullish(),
  write: z.boolean().nullish(),
  user: z.array(z.string()).nullish().catch(undefined),
});
const RunLine = z
  .object({
    task_id: Label,
    trial: Label,
    termination: z.string().nullish(),
    // One with more digits than a number holds comes as text.
    reward: z
      .union(
        [
          z.number(),
          z
            .string()
            .regex(/^-?\d[\d.e+-]*$/i)
            .transform(Number),
        ],
        'must be a number',
      )
      .nullish(),
    ground_truth: z.array(Asked).nullish(),
    steps: z.array(Answered).max(MAX_STEPS).nullish(),
  })
  .refine(
    (line) => line.steps !== undefined || line.task_id !== undefined,
    'it has no "messages", and neither "steps" nor "task_id"',
  );

function isDeeperThan(value: unknown, depth: number): boolean {
  if (typeof value !== 'object' || value === null) return false;
  return depth === 0 || Object.values(value).some((child) => isDeeperThan(child, depth - 1));
}

/** A conversation keeps its labels and its ground truth, and gets the steps that its messages hold. */
function inOwnFormat(run: Record<string, unknown>, source: string): Record<string, unknown> {
  const messages = conversationIn(run, source);
  if (messages === undefined) return run;
  const { task_id, trial, termination, reward, ground_truth } = run;
  return { task_id, trial, termination, reward, ground_truth, steps: stepsIn(messages, source) };
}

function runLineOf(run: unknown, what: string): z.output<typeof RunLine> {
  try {
    return validate(RunLine, run, `${what} is not a run`);
  } catch (error) {
    throw new PalierError('invalid_file', `${messageOf(error)}. ${FORMATS_READ}`);
  }
}

function runOf(file: string, { value, source, noun }: LogRecord): Run {
  const what = `${source}: The ${noun}`;
  if (!isObject(value)) throw new PalierError('invalid_file', `${what} is not a run. ${SHAPE_HINT}`);
  const run = inOwnFormat(value, source);
  if (isDeeperThan(run, MAX_DEPTH))
    throw new PalierError('invalid_file', `${what} is nested more than ${MAX_DEPTH} deep.`);
  const line = runLineOf(run, what);
  return {
    file,
    source,
    taskId: line.task_id?.toString(),
    trial: line.trial?.toString(),
    groundTruth: line.ground_truth?.map(({ tool, args }) => ({ tool: toolNameFor(tool), args: exactInput(args) })),
    hasEndedAtLimit: line.termination === 'iteration_or_time_limit',
    isSuccessful: line.reward === 1,
    calls: (line.steps ?? []).map(({ tool, args, result, error, write, user }) => ({
      tool: toolNameFor(tool),
      recordedName: tool,
      args: exactInput(args),
      result,
      isError: error ?? false,
      isWrite: write ?? undefined,
      ...(user && { user }),
    })),
  };
}

/** The runs of several files, in order and one at a time. */
export async function* readRuns(files: readonly string[]): AsyncGenerator<Run> {
  for (const file of files) {
    let isEmpty = true;
    for await (const record of readRecords(file)) {
      isEmpty = false;
      yield runOf(file, record);
    }
    if (isEmpty) throw new PalierError('invalid_file', `${file} holds no run. ${FORMATS_READ}`);
  }
}

const MAX_STEM_LENGTH = 60;

/**
 * The name under which a recorded tool is offered: its own if that is valid. Any other gets a stand-in that depends on
 * nothing else in the log, so that a policy can name it.
 */
export function toolNameFor(recorded: string): string {
  if (Name.safeParse(recorded).success) return recorded;
  const stem = recorded
    .slice(0, MAX_STEM_LENGTH)
    .replace(/[^\w.-]+/g, '_')
    .replace(/^[_.-]+/, '');
  const digest = createHash('sha256').update(recorded, 'utf16le').digest('hex');
  return `${stem || 'tool'}-${digest.slice(0, 8)}`;
}
