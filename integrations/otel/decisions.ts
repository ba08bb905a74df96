import { SpanKind } from '@opentelemetry/api';
import type { AgentManifest } from '../../domain/manifest.ts';
import type { ModelReply } from '../../domain/model-answer.ts';
import type { Outcome } from '../../domain/outcome.ts';
import type { LiveSpan } from './spans.ts';

// The spans of a decision and of its call to a model. The journal has no entry for when these begin.

/** In Palier's own words, since an agent's may repeat its input. */
function errorOf(outcome: Outcome<unknown>): string | undefined {
  if (outcome.kind === 'answered') return undefined;
  return outcome.kind === 'lost' && outcome.code === 'timeout' ? 'timeout' : 'agent_error';
}

export function decisionSpan({ identity, version }: AgentManifest, taskId: string): LiveSpan<Outcome<unknown>> {
  return {
    name: `decide ${identity}`,
    attributes: { 'gen_ai.agent.name': identity, 'gen_ai.agent.version': version, 'palier.task.id': taskId },
    describe: (outcome) => ({ error: errorOf(outcome) }),
  };
}

export function chatSpan({ model }: AgentManifest, taskId: string): LiveSpan<Outcome<ModelReply>> {
  return {
    name: `chat ${model?.id}`,
    kind: SpanKind.CLIENT,
    attributes: {
      'gen_ai.operation.name': 'chat',
      'gen_ai.provider.name': model?.provider.split('.')[0],
      'gen_ai.request.model': model?.id,
      'gen_ai.conversation.id': taskId,
      'palier.task.id': taskId,
    },
    describe(outcome) {
      if (outcome.kind !== 'answered') return { error: errorOf(outcome) };
      const reply = outcome.value;
      if (reply.kind !== 'answer') return { error: reply.kind };
      const { inputTokens, outputTokens, isEstimate } = reply.use;
      return isEstimate
        ? {}
        : { attributes: { 'gen_ai.usage.input_tokens': inputTokens, 'gen_ai.usage.output_tokens': outputTokens } };
    },
  };
}
