import { basename } from 'node:path';
import { type CallToolResult, type Client, specTypeSchemas, type Tool } from '@modelcontextprotocol/client';
import { z } from 'zod';
import type { HttpServer, McpServer, StdioServer } from '../../config/mcp-server.ts';
import { Abstention, NothingHappened, TryLater } from '../../domain/abstention.ts';
import { PalierError } from '../../domain/errors.ts';
import { excerpter, NotSent } from '../adapters.ts';
import { traceFields } from '../otel/spans.ts';
import { Connection, isAnswer } from './connection.ts';
import { changeIn, type Definition, type Listed } from './definitions.ts';
import { causeIn, textIn } from './results.ts';

/** The caller's signal ends a call. The SDK wants a limit of its own, and this is the longest that a tool can have. */
const LONGEST_CALL_MS = 86_400_000;

export interface UpstreamCall {
  tool: Definition;
  input: Record<string, unknown>;
  signal: AbortSignal;
  meta?: Record<string, unknown> | undefined;
  /** Whether an error that the server answers with shows that it did nothing. */
  isRefusal(message: string): boolean;
}

type Params = Parameters<Client['callTool']>[0];

const Created = z.object({ task: z.object({ taskId: z.string() }) });

/** Starts one of MCP's own tasks, and waits for its result. */
async function callDeferred(client: Client, params: Params, signal: AbortSignal): Promise<CallToolResult> {
  const options = { signal, timeout: LONGEST_CALL_MS };
  const { task } = await client.request({ method: 'tools/call', params: { ...params, task: {} } }, Created, options);
  try {
    return await client.request({ method: 'tasks/result', params: task }, specTypeSchemas.CallToolResult, options);
  } catch (error) {
    if (signal.aborted) client.request({ method: 'tasks/cancel', params: task }, z.unknown()).catch(() => {});
    // No longer the server's answer to the call: the work has begun, so no error shows that nothing happened.
    throw new Error('It had started on it.', { cause: error });
  }
}

/** Gives a `TryLater` of the transport again, in the caller's words. */
function putOff(error: unknown, message: string): TryLater | undefined {
  const { name, code, retryAfterMs } = Object(error);
  return name === 'NothingHappened' ? new TryLater(code, message, { retryAfterMs }) : undefined;
}

/** An MCP server, which is started by the first call that needs it, and again by the first after it has died. */
export class Upstream {
  readonly label: string;
  readonly #server: McpServer;
  readonly #excerpt: (text: string) => string;
  #connection: Connection | undefined;

  constructor(server: McpServer) {
    const { command = '', url, env, headers }: Partial<StdioServer & HttpServer> = server;
    this.#server = server;
    this.label = `The MCP server ${url === undefined ? basename(command) : new URL(url).host}`;
    // A key read from a file ends in a line end, which its echo lacks.
    this.#excerpt = excerpter(Object.values({ ...env, ...headers }).map((value) => value?.trim()));
  }

  /** Lists the tools on a connection of its own and ends that, so that loading a config leaves no process. */
  async discover(): Promise<Definition[]> {
    const connection = new Connection(this.#server);
    try {
      return (await connection.list()).map(({ definition }) => definition);
    } catch (error) {
      const why = this.#excerpt(connection.explain(error));
      throw new PalierError('unavailable', `${this.label} did not list its tools: ${why}`);
    } finally {
      await connection.close();
    }
  }

  /** A connection that has gone stale shows it here, where a second try is harmless. */
  async #list(signal: AbortSignal): Promise<[Connection, Listed[]]> {
    const kept = this.#connection?.isRetired ? undefined : this.#connection;
    const connection = kept ?? new Connection(this.#server);
    this.#connection = connection;
    try {
      const listed = await connection.list(signal);
      // Another call has given it up meanwhile, so it is closing. A write sent on it would be unknown for nothing.
      if (connection.isRetired) throw new Error('The connection was closed.');
      return [connection, listed];
    } catch (error) {
      connection.retire();
      const message = `${this.label} cannot be reached: ${this.#excerpt(connection.explain(error))}`;
      // The SDK wraps what fails in its handshake.
      const later = putOff(error, message) ?? putOff(Object(error).cause, message);
      if (kept && !later && !signal.aborted) return this.#list(signal);
      throw later ?? new NotSent(message);
    }
  }

  /** Asks the server each time, since nothing obliges it to announce a change. */
  async check(tool: Definition, signal: AbortSignal): Promise<{ connection: Connection; isDeferred: boolean }> {
    const [connection, listed] = await this.#list(signal);
    const change = changeIn(
      tool,
      listed.map(({ definition }) => definition),
    );
    if (change)
      throw new Abstention('interface_changed', `${this.label} has changed: its tool ${tool.name} ${change}.`);
    return { connection, isDeferred: listed.some((it) => it.definition.name === tool.name && it.isDeferred) };
  }

  /** Sends a call once, on the very connection that has just shown the tool unchanged. */
  async call({ tool, input, signal, meta, isRefusal }: UpstreamCall): Promise<CallToolResult> {
    const { connection, isDeferred } = await this.check(tool, signal);
    const failure = (text: string, cause: string): Error => {
      const message = `${tool.name} answered with an error: ${this.#excerpt(cause)}`;
      return isRefusal(text || cause) ? new NothingHappened('upstream_error', message) : new Error(message);
    };
    // Given a definition, the SDK never sends a call again. Given an output schema, it would report a write that
    // happened as an error.
    const toolDefinition = { name: tool.name, inputSchema: tool.inputSchema } as Tool;
    const _meta = { ...traceFields(), ...meta };
    const params = { name: tool.name, arguments: input, ...(Object.keys(_meta).length > 0 && { _meta }) };
    const result = await connection
      .use((client) =>
        isDeferred
          ? callDeferred(client, params, signal)
          : client.callTool(params, { signal, timeout: LONGEST_CALL_MS, toolDefinition }),
      )
      .catch((error: Error) => {
        if (isAnswer(error)) throw failure(error.message, connection.explain(error));
        const why = this.#excerpt(connection.explain(error));
        const later = putOff(error, `${this.label} did not take ${tool.name}: ${why}`);
        throw later ?? new Error(`${this.label} gave no answer to ${tool.name}: ${why}`);
      });
    if (result.isError) throw failure(textIn(result.content), causeIn(result));
    return result;
  }

  async close(): Promise<void> {
    await this.#connection?.close();
  }
}
