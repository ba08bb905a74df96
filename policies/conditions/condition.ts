import { type ASTNode, EvaluationError, type ParseError } from '@marcbachmann/cel-js';
import { hasName } from '../../domain/errors.ts';
import { storableText } from '../../domain/json.ts';
import { environment } from './environment.ts';
import { type Bound, boundsOf } from './exclusion.ts';
import { PREFIX } from './replacements.ts';
import { type Survey, survey, TOO_DEEP } from './survey.ts';
import { bindingOf, conjunctsOf, nameIndexOf, textOf } from './syntax.ts';
import { VARIABLE_TYPES, type Variables } from './variables.ts';

const MAX_QUOTE_LENGTH = 200;
const ABSENCES = new Set(['no_such_key', 'index_out_of_bounds', 'empty_list']);
const MISMATCHES = new Set(['no_such_overload', 'no_matching_overload']);
const NEVER_BOOLEAN = new Set(['+', '-', '*', '/', '%', '-_', 'id']);

/** Why a condition has no answer. `detail` quotes the policy and names types, but never shows a value of the call. */
export interface Failure {
  detail: string;
  missingFact: boolean;
}

export interface Condition {
  ast: ASTNode;
  readsSteps: boolean;
  readsActions: boolean;
  origins: Survey['origins'];
  bounds: Bound[];
  evaluate(variables: Variables): boolean | Failure;
}

/** A mistake in a condition, and the index of the character at which it starts. */
export interface ConditionFault {
  fault: string;
  index: number;
}

function quote(text: string): string {
  return storableText(text.replaceAll(PREFIX, '').replace(/\s+/g, ' '), MAX_QUOTE_LENGTH);
}

function failureOf(error: unknown, { factNodes }: Survey, variables: Variables): Failure {
  // The message of any other error, such as that of a JSON parser, may quote the call.
  if (!(error instanceof EvaluationError)) return { detail: 'a value could not be read', missingFact: false };
  const where = error.node ? quote(textOf(error.node)) : 'the condition';
  if (ABSENCES.has(error.code)) return { detail: `${where} is absent`, missingFact: factNodes.has(error.node) };
  let cause = error.code.replaceAll('_', ' ');
  if (MISMATCHES.has(error.code)) {
    const lacksAmount = variables.amount === null && /(?<![\w.])amount\b/.test(where);
    cause = lacksAmount ? 'the call has no amount' : quote(error.summary.replace(/dyn<(\w+)>/g, '$1'));
  }
  return { detail: `${where}: ${cause}`, missingFact: false };
}

function withInsertions(text: string, insertions: Survey['insertions']): string {
  let result = '';
  let from = 0;
  for (const [index, inserted] of insertions) {
    result += text.slice(from, index) + inserted;
    from = index;
  }
  return result + text.slice(from);
}

/** Where a character of the text with its insertions stands in the text as it was written. */
function writtenIndex(index: number, insertions: Survey['insertions']): number {
  return insertions.reduce((at, [start, inserted]) => (at > start ? Math.max(start, at - inserted.length) : at), index);
}

function compile(text: string): Condition | ConditionFault {
  const written = environment.parse(text);
  const { ast } = written;
  const { readsSteps, readsActions, origins, insertions } = survey(ast);
  const program = insertions.length > 0 ? environment.parse(withInsertions(text, insertions)) : written;
  const { error, type } = program.check();
  if (error) {
    if (!('summary' in error)) throw error;
    const { fault, index } = faultOf(error);
    return { fault, index: writtenIndex(index, insertions) };
  }
  if (type !== 'bool' && (type !== 'dyn' || NEVER_BOOLEAN.has(ast.op))) {
    return { fault: `A condition must give true or false${type === 'dyn' ? '' : `, not ${type}`}.`, index: ast.start };
  }
  const evaluate = (variables: Variables): boolean | Failure => {
    try {
      const result: unknown = program(variables);
      if (typeof result === 'boolean') return result;
      return { detail: `${quote(text)} is neither true nor false`, missingFact: false };
    } catch (error) {
      return failureOf(error, survey(program.ast), variables);
    }
  };
  return { ast, readsSteps, readsActions, origins, bounds: boundsOf(ast), evaluate };
}

function faultOf({ code, summary, node, range }: Omit<ParseError, 'name' | 'withAst'>): ConditionFault {
  const index = node?.op === 'rcall' ? nameIndexOf(node as ASTNode) : (range?.start ?? 0);
  if (summary.includes('maxDepth')) return { fault: `${TOO_DEEP}.`, index };
  const known = code === 'unknown_variable' ? ` The variables are ${Object.keys(VARIABLE_TYPES).join(', ')}.` : '';
  return { fault: `${summary.replaceAll(PREFIX, '')}.${known}`, index };
}

export function compileCondition(text: string): Condition | ConditionFault {
  try {
    return compile(text);
  } catch (error) {
    // The library's limit on depth does not count a run of "!" or "-", which overflows the stack instead.
    if (hasName(error, 'RangeError')) return { fault: `${TOO_DEEP}.`, index: 0 };
    if (error instanceof Error && 'summary' in error) return faultOf(error as ParseError);
    throw error;
  }
}

/** Quotes the first `&&` part of a false condition that is itself false, looking inside `cel.bind`. */
export function falsePart(condition: Condition, variables: Variables): string {
  const search = (node: ASTNode, inScope: (text: string) => string): ASTNode => {
    const part = conjunctsOf(node).find((candidate) => {
      const alone = compileCondition(inScope(`!!(${textOf(candidate)})`));
      return 'evaluate' in alone && alone.evaluate(variables) === false;
    });
    const binding = part && bindingOf(part);
    if (!binding) return part ?? node;
    return search(binding.body, (text) => inScope(`cel.bind(${binding.name}, ${textOf(binding.value)}, ${text})`));
  };
  return quote(textOf(search(condition.ast, (text) => text)));
}
