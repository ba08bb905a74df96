/** These say where programs are, which tests need to know as well. */
const KEPT = [
  'TEMPORAL_CLI',
  'PALIER_CACHE_DIR',
  'PALIER_CHROMIUM',
  'PALIER_FULL_TESTS',
  'PALIER_REQUIRE_BROWSER',
  'PALIER_REQUIRE_PGBOUNCER',
];

/** Removes the settings of the developer's shell, so that no test can reach a real deployment. */
export default function cleanEnvironment() {
  for (const name of Object.keys(process.env)) {
    if (/^(PALIER_|TEMPORAL_|OTEL_|TRACEPARENT$|PG[A-Z]+$)/.test(name) && !KEPT.includes(name))
      delete process.env[name];
  }
}
