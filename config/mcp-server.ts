import { z } from 'zod';
import { Name } from '../domain/words.ts';
import type { AdaptedTool } from './adapted-tool.ts';
import { Callback, CallMs } from './tool.ts';
import type { Untyped } from './typing.ts';

export interface McpReach {
  /** Calls any tool of the same server, by the server's name for it. Throws if that answers with an error. */
  call(tool: string, input?: Record<string, unknown>): Promise<Untyped>;
}

/** What the operator says of one of a server's tools. Nothing that the server says of itself stands in for it. */
export interface McpTool extends Partial<AdaptedTool<Untyped, Untyped, Untyped, McpReach>> {
  /** Whether an error that this write answers with proves that it did nothing. Default: it does not. */
  nothingHappened?: boolean | ((message: string) => boolean);
}

export interface StdioServer {
  command: string;
  args?: string[];
  cwd?: string;
  /** The server's whole environment: it inherits nothing, not even `PATH`. */
  env?: Record<string, string | undefined>;
}

export interface HttpServer {
  url: string;
  headers?: Record<string, string | undefined>;
}

export type McpServer = (StdioServer | HttpServer) & {
  /** By the server's names. `false` keeps a tool from the agent, and leaves it to `call`. */
  tools?: Record<string, McpTool | false>;
  /** What becomes of the tools that `tools` does not name. Default: `irreversible`. */
  unlisted?: 'irreversible' | 'hidden';
  /** Goes before each name, so that two servers' tools can be told apart. */
  prefix?: string;
  /** A file that keeps the server's definitions as they were accepted. It is written if it does not exist. */
  pin?: string | URL;
  /** How long the server may take to start, and to list its tools. Default: 30 seconds. */
  startTimeoutMs?: number;
};

const Texts = z.record(z.string(), z.string().optional());

function isAddress(text: string): boolean {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  return /^https?:$/.test(url?.protocol ?? '') && !url?.username && !url?.password;
}

export const McpServerShape = z
  .strictObject({
    command: z.string().min(1).optional(),
    args: z.array(z.string()).optional(),
    cwd: z.string().min(1).optional(),
    env: Texts.optional(),
    url: z.string().refine(isAddress, 'must be an http:// or https:// URL with no credentials').optional(),
    headers: Texts.optional(),
    tools: z
      .record(
        z.string(),
        z.union([
          z.literal(false),
          z.looseObject({
            nothingHappened: z.union([z.boolean(), Callback]).optional(),
            run: z.never('is what the server supplies').optional(),
          }),
        ]),
      )
      .optional(),
    unlisted: z.enum(['irreversible', 'hidden']).optional(),
    prefix: Name.optional(),
    pin: z.union([z.string().min(1), z.instanceof(URL)]).optional(),
    startTimeoutMs: CallMs.optional(),
  })
  .superRefine((server, context) => {
    if ((server.command === undefined) === (server.url === undefined))
      return context.addIssue({ code: 'custom', message: 'give either command or url' });
    const foreign = server.url === undefined ? (['headers'] as const) : (['args', 'cwd', 'env'] as const);
    for (const field of foreign.filter((name) => server[name] !== undefined)) {
      context.addIssue({ code: 'custom', path: [field], message: `goes with ${server.url ? 'command' : 'url'}` });
    }
  });
