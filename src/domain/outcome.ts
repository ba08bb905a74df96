import type { Json, JsonFault } from './json.ts';
import type { AbstentionReason } from './words.ts';

/** The ways in which a call of the user's code does not give a usable value. */
export type Mishap =
  /** `NothingHappened`. */
  | { kind: 'refused'; code: string; message: string }
  /** `Abstention`. */
  | { kind: 'abstained'; reason: AbstentionReason; message: string }
  /** It answered, but with something that is too large, is not JSON, or does not fit its schema. */
  | { kind: 'invalid'; code: 'result_too_large' | 'invalid_result' | 'interface_changed'; message: string }
  /** It threw anything else, or did not answer in time: nobody knows what it did. */
  | { kind: 'lost'; code: 'tool_error' | 'timeout'; message: string };

export type Outcome<Value = Json> = { kind: 'answered'; value: Value } | Mishap;

export function invalidResult(fault: JsonFault): Mishap {
  return {
    kind: 'invalid',
    code: fault.code === 'too_large' ? 'result_too_large' : 'invalid_result',
    message: fault.message,
  };
}

/** What the policy needs to know of a call beyond its input, as the tool's own functions give it. */
export interface Particulars {
  facts: Json;
  resource: string | undefined;
  amount: number | undefined;
}
