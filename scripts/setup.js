// Takes a checkout from any state to installed and built. With --no-build it only installs.
import { checkNodeVersion, installDependencies } from './dependencies.js';
import { runScript } from './project.js';

await runScript(async () => {
  checkNodeVersion();
  installDependencies();
  if (!process.argv.includes('--no-build')) await import('./build.js');
});
