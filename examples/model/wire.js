// The two wire formats, as far as a chat with tools needs them. `read` gives a request's messages in one shape.

const textIn = (content) =>
  typeof content === 'string' ? content : (content ?? []).flatMap((block) => block.text ?? []).join('\n');

const openai = {
  read: ({ messages, tools = [] }) => ({
    system: textIn(messages.find(({ role }) => role === 'system')?.content),
    tools: tools.map(({ function: { name, parameters } }) => ({ name, schema: parameters })),
    messages: messages
      .filter(({ role }) => role !== 'system')
      .map(({ role, content, tool_calls, tool_call_id }) => ({
        role: role === 'assistant' ? role : 'user',
        text: role === 'tool' ? '' : textIn(content),
        calls: (tool_calls ?? []).map(({ id, function: call }) => ({
          id,
          name: call.name,
          input: JSON.parse(call.arguments),
        })),
        results: role === 'tool' ? [{ id: tool_call_id, text: content }] : [],
      })),
  }),
  answer: ({ id, model, text, calls, ending, reason, usage }) => ({
    id,
    object: 'chat.completion',
    model,
    choices: [
      {
        index: 0,
        message: {
          role: 'assistant',
          ...(ending === 'refused' ? { content: null, refusal: text } : { content: text ?? null }),
          tool_calls: calls.length
            ? calls.map((call) => ({
                id: call.id,
                type: 'function',
                function: { name: call.name, arguments: call.raw ?? JSON.stringify(call.input) },
              }))
            : undefined,
        },
        finish_reason: reason ?? (ending === 'cut_off' ? 'length' : calls.length ? 'tool_calls' : 'stop'),
      },
    ],
    usage: usage && { prompt_tokens: usage[0], completion_tokens: usage[1], total_tokens: usage[0] + usage[1] },
  }),
  error: ({ message, code }) => ({
    error: { message, type: 'invalid_request_error', param: null, code: code ?? null },
  }),
  tooLong: { message: 'The messages exceed what this model takes.', code: 'context_length_exceeded' },
};

const STOP_REASONS = { cut_off: 'max_tokens', refused: 'refusal' };

const anthropic = {
  read: ({ system, messages, tools = [] }) => ({
    system: textIn(system),
    tools: tools.map(({ name, input_schema }) => ({ name, schema: input_schema })),
    messages: messages.map(({ role, content }) => ({
      role,
      text: textIn(content),
      calls: content.filter(({ type }) => type === 'tool_use').map(({ id, name, input }) => ({ id, name, input })),
      results: content
        .filter(({ type }) => type === 'tool_result')
        .map((block) => ({ id: block.tool_use_id, text: textIn(block.content) })),
    })),
  }),
  answer: ({ id, model, thinking, text, calls, ending, usage }) => ({
    id,
    type: 'message',
    role: 'assistant',
    model,
    content: [
      ...(thinking ? [{ type: 'thinking', ...thinking }] : []),
      ...(text ? [{ type: 'text', text }] : []),
      ...calls.map((call) => ({ type: 'tool_use', id: call.id, name: call.name, input: call.raw ?? call.input })),
    ],
    stop_reason: STOP_REASONS[ending] ?? (calls.length ? 'tool_use' : 'end_turn'),
    stop_sequence: null,
    usage: { input_tokens: usage?.[0] ?? 0, output_tokens: usage?.[1] ?? 0 },
  }),
  error: ({ message }) => ({ type: 'error', error: { type: 'invalid_request_error', message } }),
  tooLong: { message: 'prompt is too long' },
};

/** By the path that each is served on. */
export const FORMATS = { '/v1/chat/completions': openai, '/v1/messages': anthropic };
