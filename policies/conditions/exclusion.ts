import type { ASTNode } from '@marcbachmann/cel-js';
import { conjunctsOf, textOf } from './syntax.ts';

type Literal = string | number | boolean | null;

/** Something that a condition demands of one expression, such as `amount <= 100`. */
export interface Bound {
  subject: string;
  /** The literals at which `holds` changes its answer. */
  edges: Literal[];
  holds(value: Literal): boolean;
}

const ORDERS: Record<string, (a: number, b: number) => boolean> = {
  '<': (a, b) => a < b,
  '<=': (a, b) => a <= b,
  '>': (a, b) => a > b,
  '>=': (a, b) => a >= b,
};

function literalOf(node: ASTNode): Literal | undefined {
  if (node.op !== 'value') return undefined;
  if (typeof node.args === 'bigint') return Number(node.args);
  return typeof node.args === 'object' && node.args !== null ? undefined : node.args;
}

function comparisonOf(node: ASTNode): Bound | undefined {
  const order = ORDERS[node.op];
  if (!order && node.op !== '==' && node.op !== '!=' && node.op !== 'in') return undefined;
  const [left, right] = node.args as [ASTNode, ASTNode];
  if (node.op === 'in' && right.op !== 'list') return undefined;
  const edges = (node.op === 'in' && right.op === 'list' ? right.args : [right]).map(literalOf);
  if (!edges.every((edge) => edge !== undefined)) return undefined;
  const subject = textOf(left);
  if (!order) return { subject, edges, holds: (value) => edges.includes(value) !== (node.op === '!=') };
  const [limit] = edges;
  if (typeof limit !== 'number') return undefined;
  return { subject, edges, holds: (value) => typeof value === 'number' && order(value, limit) };
}

function boundOf(node: ASTNode): Bound {
  if (node.op !== '!_') {
    return comparisonOf(node) ?? { subject: textOf(node), edges: [true, false], holds: (value) => value === true };
  }
  const inner = boundOf(node.args);
  return { ...inner, holds: (value) => !inner.holds(value) };
}

export function boundsOf(condition: ASTNode): Bound[] {
  return conjunctsOf(condition).map(boundOf);
}

/** One value from each range into which the edges cut all values. NUL stands for any other text. */
function samples(edges: Literal[]): Literal[] {
  const numbers = edges.filter((edge) => typeof edge === 'number').sort((a, b) => a - b);
  const between = numbers.map((number, at) => (number + (numbers[at + 1] ?? Number.POSITIVE_INFINITY)) / 2);
  return [...edges, ...between, Number.NEGATIVE_INFINITY, '\0'];
}

/** True only if two conditions plainly cannot both hold. False means that they might. */
export function excludeEachOther(first: Bound[], second: Bound[]): boolean {
  const clash = (a: Bound, b: Bound): boolean =>
    a.subject === b.subject && !samples([...a.edges, ...b.edges]).some((value) => a.holds(value) && b.holds(value));
  return first.some((a) => second.some((b) => clash(a, b)));
}
