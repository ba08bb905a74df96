import type { AbstentionReason } from './words.ts';

/** Thrown by a tool to say that the target certainly did nothing. The agent sees it as the step's error. */
export class NothingHappened extends Error {
  override readonly name = 'NothingHappened';
  readonly code: string;

  constructor(code: string, message: string = code) {
    super(message);
    this.code = code;
  }
}

/** Thrown by a tool to say that the target certainly did nothing, and that a person should look: the task suspends. */
export class Abstention extends Error {
  override readonly name = 'Abstention';
  readonly reason: AbstentionReason;

  constructor(reason: AbstentionReason, detail: string = reason) {
    super(detail);
    this.reason = reason;
  }
}
