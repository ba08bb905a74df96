import { PalierError } from '../domain/errors.ts';
import { readGauges } from '../ledger/metrics/gauges.ts';
import { FAMILIES, type FamilyName, type Labels } from '../ledger/metrics/samples.ts';
import { add, type Totals, tallyJournal } from '../ledger/metrics/tally.ts';
import { type Caller, hasRole } from './caller.ts';
import type { ApiService } from './service.ts';

const PREFIX = 'palier_';

interface Scrape {
  contentType: string;
  text: string;
}

function valuesOf(name: FamilyName, labels: Labels, [value, count, ...within]: number[]): object[] {
  const { buckets } = FAMILIES[name];
  if (!buckets) return [{ labels, value }];
  const bucket = (le: number | string, value: number | undefined) => ({
    metricName: `${PREFIX}${name}_bucket`,
    labels: { le, ...labels },
    value,
  });
  return [
    ...buckets.map((bound, at) => bucket(bound, within[at])),
    bucket('+Inf', count),
    { metricName: `${PREFIX}${name}_sum`, labels, value },
    { metricName: `${PREFIX}${name}_count`, labels, value: count },
  ];
}

async function render(totals: Totals): Promise<Scrape> {
  const { AggregatorRegistry } = await import('prom-client');
  const series = Object.entries(totals).map(
    ([key, parts]) => [...JSON.parse(key), parts] as [FamilyName, Labels, number[]],
  );
  const metrics = Object.entries(FAMILIES).map(([name, { type, help }]) => {
    const values = series.filter(([family]) => family === name).flatMap((one) => valuesOf(...one));
    return { name: PREFIX + name, type, help, aggregator: 'sum', values };
  });
  // The library's own histograms cannot be given counts that were made elsewhere. This registry takes any.
  const registry = AggregatorRegistry.aggregate([metrics]);
  return { contentType: registry.contentType, text: await registry.metrics() };
}

/** The whole store's metrics, in Prometheus's text format. */
export function scrape({ ledger, guarded }: ApiService, caller: Caller): Promise<Scrape> {
  return guarded(async () => {
    if (!hasRole(caller, 'auditor') || caller.identities) {
      throw new PalierError(
        'forbidden',
        `/metrics needs the role auditor for every agent, which ${caller.subject} lacks.`,
      );
    }
    const { totals, backlog } = await tallyJournal(ledger);
    for (const sample of await readGauges(ledger)) add(totals, sample);
    add(totals, ['metrics_backlog_entries', {}, backlog]);
    return render(totals);
  });
}
