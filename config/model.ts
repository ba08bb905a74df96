import { z } from 'zod';
import { isObject, type Json } from '../domain/json.ts';

/** A language model of an AI SDK provider. It is described by its shape, so that nobody needs the SDK's types. */
export interface Model {
  readonly specificationVersion: 'v2' | 'v3';
  readonly provider: string;
  readonly modelId: string;
  doGenerate(options: never): PromiseLike<unknown>;
}

/** Passed to the provider with each call. Part of the fingerprint. */
export interface ModelSettings {
  maxOutputTokens?: number;
  temperature?: number;
  topP?: number;
  seed?: number;
  providerOptions?: Record<string, Record<string, Json | undefined>>;
}

const EXAMPLE = "such as anthropic('MODEL_ID') from @ai-sdk/anthropic";

function modelFault(model: unknown): string | undefined {
  if (typeof model === 'string')
    return `must be a provider's model, ${EXAMPLE}. The AI SDK would send a bare name to a vendor's gateway`;
  if (!isObject(model) || typeof model.doGenerate !== 'function' || typeof model.modelId !== 'string')
    return `must be a language model of an AI SDK provider, ${EXAMPLE}`;
  if (model.specificationVersion === 'v2' || model.specificationVersion === 'v3') return undefined;
  return `follows the AI SDK's specification ${model.specificationVersion}. Install a release of its provider for AI SDK 6`;
}

export const ModelShape = z.unknown().superRefine((model, context) => {
  const message = modelFault(model);
  if (message) context.addIssue({ code: 'custom', message });
});

export const ModelSettingsShape = z
  .strictObject({
    maxOutputTokens: z.int().positive(),
    temperature: z.number().min(0),
    topP: z.number().min(0).max(1),
    seed: z.int(),
    providerOptions: z.record(z.string(), z.record(z.string(), z.json().optional())),
  })
  .partial();
