import type { ClientPlugin } from '@temporalio/client';
import type {
  BundlerPlugin,
  NativeConnectionPlugin,
  WorkerInterceptors,
  WorkerOptions,
  WorkerPlugin,
} from '@temporalio/worker';
import { bundleWorkflowCode, DefaultLogger } from '@temporalio/worker';
import { inPackage } from '../domain/version.ts';

export const WORKFLOW_BUNDLE = inPackage('dist/workflow-bundle.js');

/** What a program adds to Palier's Temporal workers, as it does to its own. */
export interface Extensions {
  /** They wrap Palier's activities, workflows and client, and so must leave their arguments and results as they are. */
  interceptors?: WorkerInterceptors;
  /** Each is given to the connection, the client, the bundler and every task queue's worker. */
  plugins?: (WorkerPlugin & BundlerPlugin & ClientPlugin & NativeConnectionPlugin)[];
}

/** The bundle that was built with Palier, unless something is to be added to it. */
export async function bundleWith({ interceptors, plugins = [] }: Extensions): Promise<WorkerOptions['workflowBundle']> {
  const workflowInterceptorModules = interceptors?.workflowModules ?? [];
  if (workflowInterceptorModules.length === 0 && !plugins.some((plugin) => plugin.configureBundler))
    return { codePath: WORKFLOW_BUNDLE };
  return bundleWorkflowCode({
    workflowsPath: inPackage('dist/workflows/index.js'),
    payloadConverterPath: inPackage('dist/workflows/payload-converter.js'),
    logger: new DefaultLogger('WARN'),
    workflowInterceptorModules,
    plugins,
  });
}
