import { once } from 'node:events';
import type { Command } from 'commander';
import { messageOf, validate } from '../domain/errors.ts';
import { McpSettings } from '../domain/outside.ts';
import { type ConnectionFlags, connect } from './connection.ts';
import { fieldsOf, optionOf } from './fields.ts';
import { tell } from './terminal.ts';

async function bridge({
  session,
  objective,
  holdMs,
  waitMs,
  timeoutMs,
  ...flags
}: ConnectionFlags & McpSettings): Promise<void> {
  const settings = validate(McpSettings, { session, objective, holdMs, waitMs, timeoutMs }, 'The flags are invalid');
  const { outside } = await connect(flags, 'apiKey');
  // A wrong key or address ends the bridge with its cause, which clients show, rather than failing every call.
  const offer = await outside.tools();
  const { serveStdio, StdioServerTransport } = await import('@modelcontextprotocol/server/stdio');
  const { createMcpServer } = await import('../server/mcp/server.ts');
  const { screenLines } = await import('../server/mcp/screen.ts');

  const holding = new Set<Promise<unknown>>();
  const onHold = (_id: unknown, held: Promise<unknown>): (() => void) => {
    holding.add(held);
    return () => holding.delete(held);
  };
  const screened = process.stdin.pipe(screenLines());
  const ended = once(screened, 'end');
  const served = serveStdio(() => createMcpServer(outside, offer, settings, { onHold }), {
    transport: new StdioServerTransport(screened),
    onerror: (error) => tell([messageOf(error)]),
  });
  await ended.finally(() => {
    process.stdin.destroy();
    return served.close();
  });
  // The calls that the client has left are being withdrawn.
  await Promise.allSettled(holding);
}

export function addMcpCommand(program: Command): void {
  const command = program
    .command('mcp')
    .description("Serve an outside agent's tools over stdio, as a bridge to a Palier server")
    .option('--url <url>', "the server (default: PALIER_URL, then that of 'palier dev')")
    .option('--key <key>', "the agent's key, from 'palier outside key' (default: PALIER_API_KEY)")
    .option('--data <dir>', "the folder of 'palier dev'")
    .action(bridge);
  const fields = fieldsOf(McpSettings);
  for (const field of fields) command.addOption(optionOf(field, fields));
}
