import type { z } from 'zod';

// What the compiler checks in a config. It refuses only what is certainly wrong: a name that is any string, a value
// that is any JSON and a type that is still generic all pass, and are checked when they run.
//
// Each check is a type parameter `Fine extends Unless<Fault> = any`. `any` fits every constraint but `never`, so it
// stays `any` where the compiler cannot work the fault out, which a conditional type by itself would take for an error.

// biome-ignore lint/suspicious/noExplicitAny: only the other side knows the shape of what it takes and gives
export type Untyped = any;

export type Awaitable<Value> = Value | PromiseLike<Value>;

export type Unless<Fault> = [Fault] extends [never] ? unknown : never;

/** Asks an argument for `Wanted` as well, once its check has failed. */
export type Demand<Fine, Wanted> = [Fine] extends [never] ? Wanted : unknown;

/** Has the compiler infer a tool's effect, and which of its fields are given. */
export type Noting<Kind, Keys extends PropertyKey> = { effect: Kind } & { [Key in Keys]?: unknown };

export type MissingUndo<Kind, Keys> = 'compensate' extends Keys
  ? never
  : [Extract<'read' | 'irreversible', Kind>] extends [never]
    ? Kind
    : never;

type FieldsMayFit<Value, Wanted, Depth extends 0[]> = false extends {
  [Key in keyof Wanted]-?: Key extends keyof Value
    ? true extends MayFit<Value[Key], Wanted[Key], [...Depth, 0]>
      ? true
      : false
    : undefined extends Wanted[Key]
      ? true
      : false;
}[keyof Wanted]
  ? false
  : true;

/** Includes `true` unless no value of the first type is one of the second. It looks four levels deep, since a type may contain itself. */
type MayFit<Value, Wanted, Depth extends 0[] = []> = Depth['length'] extends 5
  ? true
  : unknown extends Value
    ? true
    : Wanted extends unknown
      ? Value extends Wanted
        ? true
        : Value extends readonly unknown[]
          ? Wanted extends readonly unknown[]
            ? true extends MayFit<Value[number], Wanted[number], [...Depth, 0]> | IsEmpty<Value>
              ? true
              : false
            : false
          : [Value, Wanted] extends [object, object]
            ? Wanted extends readonly unknown[]
              ? false
              : string extends keyof Wanted | keyof Value
                ? true
                : [keyof Value] extends [never]
                  ? true
                  : FieldsMayFit<Value, Wanted, Depth>
            : Wanted extends Value
              ? true
              : false
      : never;

type IsEmpty<List extends readonly unknown[]> = 0 extends List['length'] ? true : false;

/** Last words may report a failure instead of an output. */
type Ending<Output> = Output | `${string}${'FAILURE' | 'ECHEC' | 'ÉCHEC'}${string}`;

/** Those of `Decided` that call a tool which is not among `Names`, or whose `done` cannot be an `Output`. */
export type WrongDecisions<Decided, Names, Output> = Decided extends { call: infer Name extends string }
  ? `${Name}` extends `${Names & string}`
    ? never
    : Record<never, never> extends Record<Name, true>
      ? never
      : Decided
  : Decided extends { done: infer Done }
    ? [Done] extends [never]
      ? never
      : true extends MayFit<Done, Ending<Output>>
        ? never
        : Decided
    : never;

/** What is asked of a `decide` that has such a decision, so that the error names the field at fault. */
export type Mended<Wrong, Names, Output> = Wrong extends { call: string }
  ? { call?: Names | undefined; then?: never }
  : { done?: Output | undefined; then?: never };

export type InputOf<Schema> = Schema extends z.ZodType ? z.input<Schema> : unknown;
export type OutputOf<Schema, Otherwise = unknown> = Schema extends z.ZodType
  ? unknown extends z.output<Schema>
    ? Otherwise
    : z.output<Schema>
  : Otherwise;
