import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';

/**
 * OpenAI's chat API on loopback. A model's name picks its script: a list of answers, each a list of `[tool, input]`.
 * When the script is over, the model repeats its tools' results.
 */
export async function useModel() {
  const models = new Map();

  function answerTo({ model, messages }) {
    const { script, asked } = models.get(model);
    asked.push(messages);
    const sinceUser = messages.slice(messages.findLastIndex(({ role }) => role === 'user'));
    const turn = sinceUser.filter(({ role }) => role === 'assistant').length;
    const calls = script[turn];
    const results = sinceUser.filter(({ role }) => role === 'tool').map(({ content }) => content);
    if (!calls) return { role: 'assistant', content: `Told: ${results.join(' | ')}` };
    const toolCalls = calls.map(([name, input = {}, id], index) => ({
      ...{ index, id: id ?? `${model}-${messages.length}-${index}`, type: 'function' },
      function: { name, arguments: JSON.stringify(input) },
    }));
    return { role: 'assistant', content: null, tool_calls: toolCalls };
  }

  const server = createServer(async (request, response) => {
    const body = await json(request);
    const message = answerTo(body);
    const choice = { index: 0, finish_reason: message.tool_calls ? 'tool_calls' : 'stop' };
    const usage = { prompt_tokens: body.messages.length, completion_tokens: 1, total_tokens: body.messages.length + 1 };
    const head = { id: `chat-${body.model}-${body.messages.length}`, created: 1, model: body.model, usage };
    if (!body.stream) {
      response.setHeader('content-type', 'application/json');
      return response.end(JSON.stringify({ ...head, choices: [{ ...choice, message }] }));
    }
    const chunk = JSON.stringify({ ...head, choices: [{ ...choice, delta: message }] });
    response.setHeader('content-type', 'text/event-stream');
    return response.end(`data: ${chunk}\n\ndata: [DONE]\n\n`);
  });
  afterAll(() => server.close().closeAllConnections());
  await once(server.listen(0, '127.0.0.1'), 'listening');

  return {
    url: `http://127.0.0.1:${server.address().port}/v1`,
    /** Gives the prompts that the model of this name is sent. */
    enter(name, script) {
      models.set(name, { script, asked: [] });
      return models.get(name).asked;
    },
  };
}
