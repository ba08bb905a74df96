import type { Ref } from '../columns.ts';

/** One call of a model that was answered, or that was refused as too long. */
export interface ModelCallRow {
  taskId: string;
  seq: number;
  identity: string;
  fingerprint: string;
  /** As the provider reported it. */
  modelId: string | null;
  /** Null if there was no answer, or if the task had moved on when it came. */
  answerRef: Ref | null;
  /** How many of the answer's decisions have been acted on. */
  taken: number;
  tokens: number;
  /** For a prompt that was too long: the size, in characters, that later ones keep to. */
  room: number | null;
  createdAt: number;
}

export interface ModelTables {
  modelCalls: ModelCallRow;
}
