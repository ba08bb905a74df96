import { createAnthropic } from '@ai-sdk/anthropic';
import { createOpenAICompatible } from '@ai-sdk/openai-compatible';

/** The model that the environment names, if it names one. */
export function modelFrom({ ANTHROPIC_API_KEY, ANTHROPIC_BASE_URL, OPENAI_API_KEY, OPENAI_BASE_URL, MODEL }) {
  if (ANTHROPIC_API_KEY || ANTHROPIC_BASE_URL) {
    const baseURL = ANTHROPIC_BASE_URL || 'https://api.anthropic.com/v1';
    return createAnthropic({ baseURL, apiKey: ANTHROPIC_API_KEY || 'none' })(MODEL || 'claude-sonnet-4-5');
  }
  if (OPENAI_API_KEY || OPENAI_BASE_URL) {
    const baseURL = OPENAI_BASE_URL || 'https://api.openai.com/v1';
    return createOpenAICompatible({ name: 'openai', baseURL, apiKey: OPENAI_API_KEY })(MODEL || 'gpt-4o');
  }
  return undefined;
}
