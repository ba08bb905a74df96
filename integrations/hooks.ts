import type { Hooks, Untyped } from '../config/adapted-tool.ts';
import type { Tool, ToolContext } from '../config/tool.ts';
import { isObject } from '../domain/json.ts';
import { asWrite, type Writing } from './sending.ts';

type Hook = (input: Untyped, context: Untyped) => Untyped;

/** Hands each of an operator's functions the adapter's way to the target. Only an undo's `run` is `writing`. */
export function bindHooks<Reach>(
  { facts, preview, lookup, verify, compensate }: Hooks<Untyped, Untyped, Untyped, Reach>,
  reach: (context: ToolContext, writing?: Writing) => Reach,
): Pick<Tool, 'facts' | 'preview' | 'lookup' | 'verify' | 'compensate'> {
  // Whatever is not a function is left as it is, for `defineTool` to refuse by name.
  const reading = (hook: Hook | undefined): Untyped =>
    typeof hook === 'function'
      ? (input: unknown, context: ToolContext) => hook(input, { ...context, ...reach(context) })
      : hook;
  const undoing = (hook: Hook): Hook =>
    typeof hook === 'function'
      ? (input, context) => asWrite((writing) => hook(input, { ...context, ...reach(context, writing) }))
      : hook;
  const undo = isObject(compensate) && {
    ...compensate,
    run: undoing(compensate.run),
    lookup: reading(compensate.lookup),
  };
  return {
    facts: reading(facts),
    preview: reading(preview),
    lookup: reading(lookup),
    verify: reading(verify),
    compensate: undo || compensate,
  };
}
