import type { ASTNode } from '@marcbachmann/cel-js';

const STRING_OR_COMMENT = /('''|"""|'|")(?:\\.|.)*?\1|\/\/[^\n]*/gs;

export function childrenOf(node: ASTNode): ASTNode[] {
  switch (node.op) {
    case 'value':
    case 'id':
      return [];
    case '.':
    case '.?':
      return [node.args[0]];
    case '!_':
    case '-_':
      return [node.args];
    case 'call':
      return node.args[1];
    case 'rcall':
      return [node.args[1], ...node.args[2]];
    case 'map':
      return node.args.flat();
    default:
      return node.args;
  }
}

/** The operands of a chain of `&&`, or the node itself. */
export function conjunctsOf(node: ASTNode): ASTNode[] {
  return node.op === '&&' ? node.args.flatMap(conjunctsOf) : [node];
}

/** The parts of `cel.bind(name, value, body)`. */
export function bindingOf(node: ASTNode): { name: string; value: ASTNode; body: ASTNode } | undefined {
  if (node.op !== 'rcall' || node.args[0] !== 'bind') return undefined;
  const [name, value, body] = node.args[2];
  return name?.op === 'id' && value && body ? { name: name.args, value, body } : undefined;
}

/** A node as it was written. Its range leaves out the brackets at either end of `(a + b) > (c + d)`. */
export function textOf(node: ASTNode): string {
  const text = node.input.slice(node.start, node.end);
  let depth = 0;
  let lowest = 0;
  for (const [bracket] of text.replace(STRING_OR_COMMENT, '').matchAll(/[()]/g)) {
    depth += bracket === '(' ? 1 : -1;
    lowest = Math.min(lowest, depth);
  }
  return '('.repeat(-lowest) + text + ')'.repeat(depth - lowest);
}

/** Where the name of a function or a method starts. */
export function nameIndexOf(node: ASTNode): number {
  if (node.op !== 'rcall') return node.start;
  const from = node.args[1].end;
  return from + (/^(?:[\s).]|\/\/.*)*/.exec(node.input.slice(from))?.[0].length ?? 0);
}
