import type { Json } from '../../domain/json.ts';
import { leavesOf, MASK, pathsFor } from '../../domain/masking.ts';
import type { ValueOrigin } from '../../domain/origins.ts';
import { isDoubtful, withKnown } from '../../policies/origins/defaults.ts';
import { finderOf, type Span } from '../../policies/origins/matching.ts';
import { fieldsOf, type Traced } from '../../policies/origins/trace.ts';
import type { Ledger } from '../ledger.ts';
import { payloadValue, readPayloads } from '../payloads.ts';
import type { Rights } from '../rights/rights.ts';
import type { StepRow } from '../store/task-rows.ts';
import { inScope, loadViewer, type Scope, type Viewer } from '../viewer.ts';
import type { Place } from './seen.ts';

// Origins as people are shown them. A passage is cut from its source after that has been masked, for its own task
// and for the call's, so it can show nothing that either's view would not.

/** Of one call. The doubtful ones come first. */
const MAX_SHOWN = 50;
const AROUND = 100;

type Call = Pick<StepRow, 'taskId' | 'tool' | 'inputRef' | 'originsRef'>;

interface Shown {
  /** The source, masked, and the paths in it that have the value's origin, or that do not. */
  value: Json | undefined;
  paths?: readonly string[] | undefined;
  isCovered?: boolean;
  name(field: string | undefined): string;
}

async function loadSources(ledger: Ledger, scope: Scope, call: Call, places: readonly Place[]) {
  const { db } = ledger.store;
  const ids = [...new Set([call.taskId, ...places.map(({ taskId }) => taskId)])];
  const visible = db.selectFrom('tasks').select(['id', 'objectiveRef', 'inputRef', 'untrusted']).where('id', 'in', ids);
  const tasks = await visible.where(inScope(scope)).execute();
  const ofSteps = places.flatMap((place) => ('step' in place ? [place] : []));
  const steps = await db
    .selectFrom('steps')
    .selectAll()
    .where((where) => where.or(ofSteps.map(({ taskId, step }) => where.and({ taskId, seq: step }))))
    .execute();
  const refs = [
    ...[call.inputRef, call.originsRef, ...places.map((place) => ('ref' in place ? place.ref : null))],
    ...tasks.flatMap(({ objectiveRef, inputRef }) => [objectiveRef, inputRef]),
    ...steps.flatMap(({ inputRef, resourceRef }) => [inputRef, resourceRef]),
  ];
  return { tasks, steps, viewer: await loadViewer(ledger, ids, refs) };
}

function shownAt(
  { origin, place }: Traced<Place>,
  { tasks, steps, viewer }: Awaited<ReturnType<typeof loadSources>>,
  rights: Rights,
): Shown {
  const task = tasks.find(({ id }) => id === place?.taskId);
  if (!place || !task) return { value: undefined, name: () => 'another task of the team' };
  const of = (ref: string): Json => viewer.value(task.id, ref) ?? null;
  const within = (whole: string) => (field: string | undefined) => (field ? `the ${field} of ${whole}` : whole);
  if (place.part === 'request') {
    const value = { objective: of(task.objectiveRef), input: of(task.inputRef) };
    return {
      value,
      paths: JSON.parse(task.untrusted ?? '[]'),
      isCovered: origin === 'untrusted',
      name: within('the request'),
    };
  }
  if (place.part === 'message')
    return { value: Object(of(place.ref)).message, name: () => `a message from ${place.from}` };
  if (place.part === 'userMessage') return { value: of(place.ref), name: () => "the user's messages" };
  if (place.part === 'reason') return { value: of(place.ref), name: () => "an approver's reason" };
  if (place.part === 'handed') return { value: of(place.ref), name: within(`the output of ${task.id}`) };
  if (place.part === 'edit') return { value: undefined, name: () => "an approver's edit" };
  const step = steps.find(({ taskId, seq }) => taskId === task.id && seq === place.step) as StepRow;
  const { trusted, secrets } = place.part === 'result' ? rights.tool(step) : { trusted: undefined, secrets: [] };
  return {
    value: viewer.masked(task.id, fieldsOf(of(place.ref), trusted), pathsFor(secrets, 'output')),
    paths: pathsFor(trusted ?? [], 'output'),
    isCovered: origin === 'trusted',
    name: within(`${place.part === 'error' ? 'the error of ' : ''}${callName(step, viewer)}`),
  };
}

/** Such as `tickets/20417 (read_ticket, step 2)`. */
function callName({ taskId, tool, seq, resourceRef, inputRef }: StepRow, viewer: Viewer): string {
  const resource = viewer.text(taskId, resourceRef);
  if (resource) return `${cut(resource, 0, AROUND)} (${tool}, step ${seq})`;
  const given = leavesOf(viewer.value(taskId, inputRef) ?? null).flatMap(({ text, isKey }) => (isKey ? [] : text));
  return `${[tool, cut(given.join(' '), 0, AROUND / 2)].join(' ').trim()} (step ${seq})`;
}

function cut(text: string, start: number, end: number): string {
  return `${start > 0 ? '…' : ''}${text.slice(Math.max(0, start), end).toWellFormed()}${end < text.length ? '…' : ''}`;
}

function passageOf(text: string, [start, end]: Span): Pick<ValueOrigin, 'passage' | 'mark'> {
  const before = start > AROUND ? AROUND + '…'.length : start;
  return { passage: cut(text, start - AROUND, end + AROUND), mark: [before, before + end - start] };
}

const SAYS = {
  known: () => "is on the policy's list of known values.",
  request: (where: string) => `comes from ${where}.`,
  person: (where: string) => `comes from ${where}.`,
  trusted: (where: string) => `comes from a trusted field: ${where}.`,
  untrusted: (where: string, kind: string) =>
    kind === 'identifier'
      ? `comes from ${where}.`
      : `appears only in text that an outsider could have written: ${where}.`,
  nowhere: () => 'comes from the agent alone. Neither the request, a person nor a result gave it first.',
};

/** Nothing if the call's tool declares no sensitive argument, or its values have been pruned. */
export async function originsOf(
  ledger: Ledger,
  scope: Scope,
  rights: Rights,
  call: Call,
): Promise<ValueOrigin[] | undefined> {
  const text =
    call.originsRef && (await readPayloads(ledger.store.db, ledger.keyring, [call.originsRef])).get(call.originsRef);
  if (!text) return undefined;
  const all = withKnown(rights.policy?.compiled.known ?? [], payloadValue(text) as unknown as Traced<Place>[]);
  const traced = all.toSorted((a, b) => Number(isDoubtful(b)) - Number(isDoubtful(a))).slice(0, MAX_SHOWN);
  const sources = await loadSources(
    ledger,
    scope,
    call,
    traced.flatMap(({ place }) => place ?? []),
  );
  const input = leavesOf(sources.viewer.value(call.taskId, call.inputRef) ?? null);
  const masked = sources.viewer.value(call.taskId, call.originsRef) as unknown as Traced[];

  return traced.map((each) => {
    const { argument, kind, origin, place } = each;
    // A field that is secret by its path alone is masked only in the input.
    const isMasked =
      masked[all.indexOf(each)]?.value !== each.value ||
      !input.some(({ text }) => text.includes(each.value.replace(/^https:/, '')));
    const { value, paths, isCovered = false, name } = shownAt(each, sources, rights);
    const find = finderOf(each.value, `${argument} ${call.tool}`);
    const leaf = isMasked
      ? undefined
      : leavesOf(sources.viewer.masked(call.taskId, value ?? null), paths).find(
          (one) => one.isCovered === isCovered && find(one),
        );
    const span = leaf && find(leaf);
    const isProse = leaf && span && span[1] - span[0] < leaf.text.length;
    const field = leaf?.keys.at(-1);
    return {
      ...{ argument, kind, origin, value: isMasked ? MASK : cut(each.value, 0, 2000), isDoubtful: isDoubtful(each) },
      says: `This ${kind} ${SAYS[origin](name(field && cut(field, 0, AROUND / 2)), kind)}`,
      ...(isProse && passageOf(leaf.text.normalize('NFC'), span)),
      ...(place && 'step' in place && value !== undefined && { taskId: place.taskId, step: place.step }),
    };
  });
}
