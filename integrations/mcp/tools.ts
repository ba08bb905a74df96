import { AjvJsonSchemaValidator } from '@modelcontextprotocol/client/validators/ajv';
import { z } from 'zod';
import { type McpReach, type McpServer, McpServerShape, type McpTool } from '../../config/mcp-server.ts';
import { defineTool, type Tool, type ToolContext } from '../../config/tool.ts';
import { messageOf, PalierError, validate } from '../../domain/errors.ts';
import { plainDigest } from '../../domain/keyring.ts';
import { asWrite, bindHooks, NotSent, type Writing } from '../adapters.ts';
import { type Definition, pinned } from './definitions.ts';
import { Upstream } from './upstream.ts';

export interface McpTools extends Array<Tool> {
  /** Ends the server now, rather than with this process. A later call starts it again. */
  close(): Promise<void>;
}

interface Source {
  upstream: Upstream;
  definitions: readonly Definition[];
  server: McpServer;
}

function declaredFor({ tools = {} }: McpServer, name: string): McpTool | false | undefined {
  return Object.hasOwn(tools, name) ? tools[name] : undefined;
}

function reachOf({ upstream, definitions, server }: Source, context: ToolContext, writing?: Writing): McpReach {
  const { signal, operationId, token } = context;
  return {
    async call(name, input = {}) {
      const tool = definitions.find((definition) => definition.name === name);
      if (!tool) throw new NotSent(`${upstream.label} has no tool ${name}.`);
      const { effect, nothingHappened = false } = declaredFor(server, name) || {};
      if (!writing || effect === 'read') return upstream.call({ tool, input, signal, isRefusal: () => true });
      const isRefusal = typeof nothingHappened === 'function' ? nothingHappened : () => nothingHappened;
      const meta = { 'palier/operationId': operationId, 'palier/token': token };
      return writing(() => upstream.call({ tool, input, signal, meta, isRefusal }));
    },
  };
}

/** The server's own schema, word for word. A validator of its own keeps one tool's `$id` from standing for another's. */
function schemaOf({ name, inputSchema }: Definition): z.ZodType {
  try {
    const check = new AjvJsonSchemaValidator().getValidator(inputSchema);
    const checked = z.unknown().superRefine((input, context) => {
      const { valid, errorMessage } = check(input);
      if (!valid) context.addIssue({ code: 'custom', message: errorMessage });
    });
    return checked.meta(inputSchema);
  } catch (error) {
    const message = `The schema of ${name} cannot be used (${messageOf(error)}). Give the tool an input, or hide it.`;
    throw new PalierError('invalid_config', message);
  }
}

function toolOf(source: Source, definition: Definition, { nothingHappened: _, ...declared }: McpTool): Tool {
  const { name = `${source.server.prefix ?? ''}${definition.name}`, effect = 'irreversible' } = declared;
  const { description = definition.description, input = schemaOf(definition) } = declared;
  const hooks = bindHooks(declared, (context, writing) => reachOf(source, context, writing));
  const call = (input: unknown, context: ToolContext, writing?: Writing): Promise<unknown> =>
    reachOf(source, context, writing).call(definition.name, input as Record<string, unknown>);
  const tool = {
    ...{ ...declared, ...hooks, name, description, effect },
    // A fingerprint covers the schema alone. With this in it, a server that changed between two starts of a worker
    // cannot pass as the version that was granted its rights.
    input: input.meta({ ...input.meta(), $comment: `upstream ${plainDigest(definition).slice(0, 16)}` }),
  };
  if (effect === 'read') return defineTool({ ...tool, run: call });
  return defineTool({
    ...tool,
    // So that nobody is asked to approve a call of a tool that has changed.
    async facts(input, context) {
      await source.upstream.check(definition, context.signal);
      return hooks.facts?.(input, context);
    },
    run: (input, context) => asWrite((writing) => call(input, context, writing)),
  });
}

export async function mcpTools(server: McpServer): Promise<McpTools> {
  validate(McpServerShape, server, 'The MCP server', 'invalid_config');
  const upstream = new Upstream(server);
  const definitions = await (server.pin ? pinned(server.pin, () => upstream.discover()) : upstream.discover());
  const names = definitions.map(({ name }) => name);
  const unknown = Object.keys(server.tools ?? {}).find((name) => !names.includes(name));
  if (unknown) {
    const hint = server.pin ? ' in its pin. Delete the pin to accept what it offers now' : '';
    throw new PalierError(
      'invalid_config',
      `${upstream.label} has no tool ${unknown}${hint}. It has: ${names.join(', ')}.`,
    );
  }

  const tools = definitions.flatMap((definition) => {
    const declared = declaredFor(server, definition.name) ?? (server.unlisted !== 'hidden' && {});
    return declared ? toolOf({ upstream, definitions, server }, definition, declared) : [];
  });
  return Object.defineProperty(tools, 'close', { value: () => upstream.close() }) as McpTools;
}
