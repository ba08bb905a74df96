import { type ASTNode, type EvaluationError, ParseError } from '@marcbachmann/cel-js';
import { ValueOrigin } from '../../domain/origins.ts';
import { Effect, StepStatus } from '../../domain/words.ts';
import { isReplaced, PREFIX, tryLiteral } from './replacements.ts';
import { bindingOf, childrenOf, nameIndexOf } from './syntax.ts';
import { AgentValue, StepValue, TaskValue } from './variables.ts';

const MAX_DEPTH = 250;
const LOOPS = new Set(['all', 'exists', 'exists_one', 'filter', 'map']);
const COMPARISONS = new Set(['==', '!=', '<', '<=', '>', '>=']);

export const TOO_DEEP = `The condition is nested more than ${MAX_DEPTH} deep`;

/** What an expression is known to stand for. `facts` includes everything inside them. */
type Origin =
  'facts' | 'amount' | 'effect' | 'agent' | 'task' | 'steps' | 'step' | 'status' | 'origins' | 'an origin' | undefined;
type Scope = ReadonlyMap<string, Origin>;

const GLOBALS: Scope = new Map(
  (['facts', 'amount', 'effect', 'agent', 'task', 'origins'] as const).map((name) => [name, name]),
);
const FIELDS = new Map<Origin, object>([
  ['agent', AgentValue.fields],
  ['task', TaskValue.fields],
  ['step', StepValue.fields],
]);
const CHOICES = new Map<Origin, readonly unknown[]>([
  ['effect', Effect.options],
  ['status', StepStatus.options],
  ['an origin', [...ValueOrigin.shape.origin.options, 'absent']],
]);

export interface Survey {
  readsSteps: boolean;
  readsActions: boolean;
  /** The arguments that it reads of `origins`, and those of which it asks whether they are there. */
  origins: { read: Set<string>; tested: Set<string> };
  /** The nodes that read the facts, directly or through a variable. */
  factNodes: Set<unknown>;
  /** The text to insert, in order of index, so that the replacements run instead of the library's functions. */
  insertions: [number, string][];
}

function refuse(node: ASTNode, message: string): never {
  throw new ParseError({ message, node });
}

function elementOf(origin: Origin): Origin {
  if (origin === 'steps') return 'step';
  if (origin === 'origins') return 'an origin';
  return origin === 'facts' ? origin : undefined;
}

function fieldOf(node: ASTNode, owner: Origin, field: string): Origin {
  const fields = FIELDS.get(owner);
  if (fields && !Object.hasOwn(fields, field)) {
    refuse(node, `Unknown field: ${owner}.${field}. The fields are ${Object.keys(fields).join(', ')}`);
  }
  if (owner === 'task' && field === 'steps') return 'steps';
  if (owner === 'step' && field === 'status') return 'status';
  if (owner === 'origins') return 'an origin';
  return owner === 'facts' ? owner : undefined;
}

/** A comparison that can never hold would silently switch off a rule that denies. */
function checkComparison(origin: Origin, other: ASTNode | undefined): void {
  if (other?.op !== 'value') return;
  if (origin === 'amount' && (typeof other.args === 'string' || typeof other.args === 'boolean')) {
    refuse(other, 'amount is a number or null');
  }
  const choices = CHOICES.get(origin);
  if (choices && !choices.includes(other.args)) refuse(other, `${origin} is one of ${choices.join(', ')}`);
}

function checkLiteralArgument(name: string, argument: ASTNode | undefined): void {
  if (argument?.op !== 'value' || typeof argument.args !== 'string') return;
  try {
    tryLiteral(name, argument.args);
  } catch (error) {
    refuse(argument, (error as EvaluationError).summary);
  }
}

/** Walks a condition once, for what the library's type check does not tell. Throws a ParseError on a mistake. */
export function survey(root: ASTNode): Survey {
  const found: Survey = {
    readsSteps: false,
    readsActions: false,
    origins: { read: new Set(), tested: new Set() },
    factNodes: new Set(),
    insertions: [],
  };

  const visitCall = (node: ASTNode & { op: 'call' | 'rcall' }, scope: Scope, depth: number): Origin => {
    const binding = bindingOf(node);
    if (binding)
      return visit(binding.body, new Map(scope).set(binding.name, visit(binding.value, scope, depth)), depth);
    const name = node.args[0];
    const args = node.op === 'call' ? node.args[1] : node.args[2];
    const receiver = node.op === 'rcall' ? visit(node.args[1], scope, depth) : undefined;
    const variable = LOOPS.has(name) && args[0]?.op === 'id' ? args[0].args : undefined;
    // A loop over a map goes through its keys.
    const element = receiver === 'origins' ? undefined : elementOf(receiver);
    const inner = variable === undefined ? scope : new Map(scope).set(variable, element);
    for (const argument of args) visit(argument, inner, depth);
    if (name === 'has' && args[0]?.op === '.') found.origins.tested.add(args[0].args[1]);
    checkLiteralArgument(name, args.at(-1));
    if (isReplaced(name, node.op === 'rcall', args)) found.insertions.push([nameIndexOf(node), PREFIX]);
    if (name === 'last') return elementOf(receiver);
    return name === 'filter' && receiver !== 'origins' ? receiver : undefined;
  };

  const originOf = (node: ASTNode, scope: Scope, depth: number): Origin => {
    if (node.op === 'id') return scope.get(node.args);
    if (node.op === 'call' || node.op === 'rcall') return visitCall(node, scope, depth);
    if (node.op === '.' || node.op === '.?') {
      const owner = visit(node.args[0], scope, depth, node.args[1]);
      if (owner === 'origins') found.origins[node.op === '.' ? 'read' : 'tested'].add(node.args[1]);
      return fieldOf(node, owner, node.args[1]);
    }
    const children = childrenOf(node);
    const [left, right] = children.map((child) => visit(child, scope, depth));
    if (node.op === 'map') found.insertions.push([node.start, `${PREFIX}map(`], [node.end, ')']);
    if (COMPARISONS.has(node.op)) {
      checkComparison(left, children[1]);
      checkComparison(right, children[0]);
    }
    const [, second] = children;
    if (node.op === 'in' && left === 'an origin' && second?.op === 'list')
      for (const item of second.args) checkComparison(left, item);
    if (node.op === '[]' && left === 'origins' && second?.op === 'value') found.origins.read.add(String(second.args));
    return node.op === '[]' ? elementOf(left) : undefined;
  };

  const visit = (node: ASTNode, scope: Scope, depth: number, selectedField?: string): Origin => {
    if (depth > MAX_DEPTH) refuse(node, TOO_DEEP);
    const origin = originOf(node, scope, depth + 1);
    if (origin === 'facts') found.factNodes.add(node);
    // A task that is handed on whole could have its steps read anywhere.
    if (origin === 'task' && (selectedField ?? 'steps') === 'steps') found.readsSteps = true;
    if (origin === 'task' && selectedField === 'actions') found.readsActions = true;
    return origin;
  };

  visit(root, GLOBALS, 0);
  found.insertions.sort((a, b) => a[0] - b[0]);
  return found;
}
