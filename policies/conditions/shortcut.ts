import type { ASTNode } from '@marcbachmann/cel-js';
import { CLOCK_FIELDS, clockIn, matches } from './replacements.ts';
import type { Variables } from './variables.ts';

// The library looks up each operator by its operands' types at every run, which is most of what a decision costs. So
// the commonest conditions are also compiled to closures. These answer only where the answer is plain. On anything
// else, such as an absent key or mixed types, they give `undefined`, and the library decides.

type Shortcut = (variables: Variables) => unknown;
type Numeric = number | bigint;

const SCALARS = ['tool', 'effect', 'category', 'resource', 'amount', 'environment', 'input', 'facts'];
const FIELDS: Record<string, string[]> = {
  agent: ['identity', 'version'],
  task: ['id', 'useCase', 'actions', 'input'],
};

const isNumeric = (value: unknown): value is Numeric => typeof value === 'number' || typeof value === 'bigint';
const onNumbers = (apply: (a: number, b: number) => unknown) => (a: unknown, b: unknown) =>
  isNumeric(a) && isNumeric(b) ? apply(Number(a), Number(b)) : undefined;
const onTexts = (apply: (a: string, b: string) => boolean) => (a: unknown, b: unknown) =>
  typeof a === 'string' && typeof b === 'string' ? apply(a, b) : undefined;
/** Two integers can overflow, and divide as integers. */
const arithmetic = (apply: (a: number, b: number) => number) => {
  const numbers = onNumbers(apply);
  return (a: unknown, b: unknown) => (typeof a === 'number' || typeof b === 'number' ? numbers(a, b) : undefined);
};

function equal(a: unknown, b: unknown): boolean | undefined {
  if (isNumeric(a) && isNumeric(b)) return Number(a) === Number(b);
  return typeof a === typeof b && (typeof a === 'string' || typeof a === 'boolean') ? a === b : undefined;
}

function not(value: unknown): boolean | undefined {
  return typeof value === 'boolean' ? !value : undefined;
}

const BINARY = new Map<string, (a: unknown, b: unknown) => unknown>([
  ['==', equal],
  ['!=', (a, b) => not(equal(a, b))],
  ['<', onNumbers((a, b) => a < b)],
  ['<=', onNumbers((a, b) => a <= b)],
  ['>', onNumbers((a, b) => a > b)],
  ['>=', onNumbers((a, b) => a >= b)],
  ['+', arithmetic((a, b) => a + b)],
  ['-', arithmetic((a, b) => a - b)],
  ['*', arithmetic((a, b) => a * b)],
]);
const METHODS = new Map([
  ['startsWith', onTexts((text, part) => text.startsWith(part))],
  ['endsWith', onTexts((text, part) => text.endsWith(part))],
  ['contains', onTexts((text, part) => text.includes(part))],
]);
const textMatches = onTexts(matches);

function literalOf(node: ASTNode | undefined): unknown {
  if (node?.op !== 'value') return undefined;
  const isPlain = ['string', 'number', 'boolean'].includes(typeof node.args);
  return isPlain || (typeof node.args === 'bigint' && Number.isSafeInteger(Number(node.args))) ? node.args : undefined;
}

function pair(a: ASTNode, b: ASTNode, apply: (a: unknown, b: unknown) => unknown): Shortcut | undefined {
  const [left, right] = [shortcutOf(a), shortcutOf(b)];
  return left && right && ((variables) => apply(left(variables), right(variables)));
}

/** `&&` stops at false, and `||` at true. A right side with no shortcut is needed only if the left does not decide. */
function logical([a, b]: [ASTNode, ASTNode], stop: boolean): Shortcut | undefined {
  const [left, right] = [shortcutOf(a), shortcutOf(b)];
  return (
    left &&
    ((variables) => {
      const first = left(variables);
      if (first === stop) return stop;
      const second = first === !stop ? right?.(variables) : undefined;
      return typeof second === 'boolean' ? second : undefined;
    })
  );
}

function selection([owner, field]: [ASTNode, string], method: 'get' | 'has'): Shortcut | undefined {
  if (method === 'get' && owner.op === 'id' && FIELDS[owner.args]?.includes(field))
    return (variables) => (variables[owner.args as 'agent' | 'task'] as Record<string, unknown>)[field];
  const read = shortcutOf(owner);
  return (
    read &&
    ((variables) => {
      const value = read(variables);
      return value instanceof Map ? value[method](field) : undefined;
    })
  );
}

function membership([item, list]: [ASTNode, ASTNode]): Shortcut | undefined {
  const read = shortcutOf(item);
  const members = list.op === 'list' ? list.args.map(literalOf) : [];
  const [first] = members;
  if (!read || members.some((member) => equal(member, first) === undefined) || first === undefined) return undefined;
  return (variables) => {
    const value = read(variables);
    return equal(value, first) === undefined ? undefined : members.some((member) => equal(value, member));
  };
}

function method([name, receiver, [argument, ...more]]: [string, ASTNode, ASTNode[]]): Shortcut | undefined {
  if (!argument || more.length > 0) return undefined;
  // A literal pattern or zone has been tried when the policy was read, so neither can throw here.
  const literal = literalOf(argument);
  const readClock = Object.hasOwn(CLOCK_FIELDS, name) && CLOCK_FIELDS[name];
  if (readClock && receiver.op === 'id' && receiver.args === 'now' && typeof literal === 'string')
    return (variables) => BigInt(readClock(clockIn(variables.now as Date, literal)));
  const apply = name === 'matches' && typeof literal === 'string' ? textMatches : METHODS.get(name);
  return apply && pair(receiver, argument, apply);
}

/** A closure that gives a condition's value or `undefined`, if the condition has a part that is plain. */
export function shortcutOf(node: ASTNode): Shortcut | undefined {
  switch (node.op) {
    case 'value': {
      const literal = literalOf(node);
      return literal === undefined ? undefined : () => literal;
    }
    case 'id':
      return SCALARS.includes(node.args) ? (variables) => variables[node.args as keyof Variables] : undefined;
    case '.':
      return selection(node.args, 'get');
    case '&&':
    case '||':
      return logical(node.args, node.op === '||');
    case '!_': {
      const inner = shortcutOf(node.args);
      return inner && ((variables) => not(inner(variables)));
    }
    case 'in':
      return membership(node.args);
    case 'call': {
      const [name, [argument]] = node.args;
      return name === 'has' && argument?.op === '.' ? selection(argument.args, 'has') : undefined;
    }
    case 'rcall':
      return method(node.args);
    default: {
      const apply = BINARY.get(node.op);
      return apply && pair(...(node.args as [ASTNode, ASTNode]), apply);
    }
  }
}
