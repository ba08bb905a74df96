import { z } from 'zod';
import { PalierError, validate } from '../../domain/errors.ts';
import { assertJson, canonical, isObject, type Json, type JsonObject } from '../../domain/json.ts';
import type { ToolManifest } from '../../domain/manifest.ts';
import { MASK } from '../../domain/masking.ts';
import { recordEvidence } from '../evidence/record.ts';
import type { StepRow, WaitRow } from '../store/tables.ts';
import type { TaskChange } from '../tasks/change.ts';
import { addStep, noteStep, stopStep } from '../tasks/steps.ts';
import { closeWait } from '../tasks/waits.ts';
import { storeVote } from './request.ts';

/** Objects merge field by field, so that a field can be edited beside a masked one. Anything else is replaced. */
function merge(base: Json | undefined, edit: Json): Json {
  if (!isObject(base) || !isObject(edit)) return edit;
  const fields = new Map(Object.entries(base));
  for (const [key, value] of Object.entries(edit)) fields.set(key, merge(fields.get(key), value));
  return Object.fromEntries(fields);
}

function schemaOf(tool: ToolManifest): z.ZodType {
  try {
    return z.fromJSONSchema(tool.inputSchema);
  } catch {
    // Not every JSON Schema converts. The worker checks the edit against the tool's own schema in any case.
    return z.unknown();
  }
}

/** Catches a slip while the approval is still open, rather than after it has been spent on a call that is denied. */
function checkEdit(tool: ToolManifest, edit: JsonObject, proposed: Json): void {
  const { properties, additionalProperties } = tool.inputSchema;
  const unknown =
    isObject(properties) && !additionalProperties && Object.keys(edit).find((key) => !Object.hasOwn(properties, key));
  if (unknown) throw new PalierError('invalid_edit', `${tool.name} has no field ${JSON.stringify(unknown)}.`);
  if (canonical(edit).includes(MASK)) {
    throw new PalierError('invalid_edit', `The edit holds ${MASK}. Send only the fields that you change.`);
  }
  assertJson(proposed, 'The edited input');
  validate(schemaOf(tool), proposed, 'The edited input is invalid', 'invalid_edit');
}

/** A step's input with an edit on top: as the editor wrote it, and as the tool is to parse it. Nothing if it is no change. */
export async function editedCall(
  change: TaskChange,
  step: StepRow,
  edit: JsonObject,
): Promise<{ written: Json; proposed: Json } | undefined> {
  const shown = await change.open(step.inputRef);
  const written = merge(shown, edit);
  if (canonical(written) === canonical(shown)) return undefined;
  // The tool's schema may transform, so it is given the agent's own input again, with the edit on top.
  const proposed = merge(await change.open(step.proposedRef), edit);
  checkEdit(change.rights.tool(step), edit, proposed);
  return { written, proposed };
}

/** Closes the step and appends the edited one, to be judged like any other. Says false if the edit changes nothing. */
export async function applyEdit(
  change: TaskChange,
  step: StepRow,
  approval: WaitRow,
  edit: JsonObject,
  reason: string | undefined,
): Promise<boolean> {
  const edited = await editedCall(change, step, edit);
  if (!edited) return false;
  const { written, proposed } = edited;
  const tool = change.rights.tool(step);

  await storeVote(change, approval, change.actor);
  closeWait(change, approval, 'edited');
  const writtenRef = change.sealPart(tool, 'input', written);
  noteStep(
    change,
    'approval.edited',
    step,
    { approvalId: approval.id, keyId: change.actor.keyId },
    { input: writtenRef },
  );
  await recordEvidence(change, step, { source: 'approval', verdict: 'corrected', errorKind: 'edited' });
  const message = `${change.actor.subject} edited this call, so it did not run. The next step is the edited call.`;
  await stopStep(change, step, 'edited', {
    code: 'edited',
    message: reason ? `${message} Reason: ${reason}` : message,
    isTyped: reason !== undefined,
  });

  const successor = addStep(change, step.tool, proposed, step);
  successor.inputRef = writtenRef;
  successor.approvalId = approval.id;
  return true;
}
