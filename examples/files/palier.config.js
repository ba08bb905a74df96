import { defineAgent, defineConfig } from 'palier';
import { fileTools } from './tools.js';

// It follows a fixed plan, so that the example needs no model. The input is { path }, or { path, append }.
const editor = defineAgent({
  identity: 'editor',
  version: '1',
  owner: 'docs-lead',
  tools: fileTools,
  decide({ input, steps, messages }) {
    const { path, append } = input ?? {};
    const last = steps.at(-1);
    if (!last) return { call: 'read_text_file', input: { path } };
    if (last.error) return { fail: last.error.code, detail: last.error.message };
    if (append === undefined) return { done: last.output };
    if (steps.length === 1)
      return { call: 'write_file', input: { path, content: `${last.output.content}${append}\n` } };
    if (messages.length === 0) return { ask: `${path} has been changed. Reply to keep that, or cancel to undo it.` };
    return { done: { path } };
  },
});

export default defineConfig({ environment: 'development', policy: './policy.yaml', agents: [editor] });
