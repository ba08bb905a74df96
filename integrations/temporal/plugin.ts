import { createRequire } from 'node:module';
import { join, resolve } from 'node:path';
import { SimplePlugin } from '@temporalio/plugin';
import type { BundleOptions } from '@temporalio/worker';
import { z } from 'zod';
import { activeTraceparent } from '../../client/client.ts';
import { remoteApi } from '../../client/remote.ts';
import { validate } from '../../domain/errors.ts';
import { inPackage } from '../../domain/version.ts';
import { DurationMs } from '../../domain/words.ts';
import { createKitActivities } from './activities.ts';
import { REQUEST_MS } from './protocol.ts';

// `palier/temporal`: what a worker of the user's own needs for `palier/workflow`.

const Options = z.strictObject({
  /** Palier's server. Default: `PALIER_URL`. */
  url: z.string('is required, or else PALIER_URL').refine((url) => !/\/v1\/?$/.test(url), 'must not end in /v1'),
  /** A key with the role `starter`. Default: `PALIER_API_KEY`. It stays in the worker. */
  apiKey: z.string('is required, or else PALIER_API_KEY').min(1),
  /** The longest pause between two looks at an open task. Default: 30 seconds. */
  maxPollMs: DurationMs.min(1000).default(30_000),
});
export type PalierPluginOptions = Partial<z.input<typeof Options>>;

const KIT = inPackage('dist/integrations/temporal');

class PalierPlugin extends SimplePlugin {
  /** The kit has to share the workflow's own copy of the SDK, which keeps the cancellation scopes. */
  override configureBundler(given: BundleOptions): BundleOptions {
    const options = super.configureBundler(given);
    const sdk = createRequire(resolve(options.workflowsPath)).resolve('@temporalio/workflow');
    return {
      ...options,
      webpackConfigHook(config) {
        config.module?.rules?.push({ include: KIT, resolve: { alias: { '@temporalio/workflow$': sdk } } });
        return options.webpackConfigHook?.(config) ?? config;
      },
    };
  }
}

const workerInterceptors = { workflowModules: [join(KIT, 'lineage.js')] };

/** For `Worker.create`, and for `bundleWorkflowCode` if you bundle ahead. */
export function palierPlugin({ url, apiKey, ...rest }: PalierPluginOptions = {}): SimplePlugin {
  const given = { url: url ?? process.env.PALIER_URL, apiKey: apiKey ?? process.env.PALIER_API_KEY, ...rest };
  // Only a worker asks for the activities, so a build or a replay needs no address and no key.
  const activities = (own: object | undefined): object => {
    const { maxPollMs, ...remote } = validate(Options, given, 'palierPlugin', 'invalid_config');
    const api = remoteApi({ ...remote, traceparent: activeTraceparent, timeoutMs: REQUEST_MS });
    return { ...own, ...createKitActivities(api, maxPollMs) };
  };
  return new PalierPlugin({ name: 'palier', activities, workerInterceptors });
}
