/** Their data is thrown away, so they are not given time to save it. */
export default async function stopServers() {
  const servers = globalThis.testServers?.splice(0) ?? [];
  await Promise.all(servers.map((server) => server.kill().then(() => server.stop())));
}
