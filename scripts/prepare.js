// npm runs this before it packs, and after it installs a checkout's dependencies, as it does for a git URL.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { root } from './project.js';

const packing = ['pack', 'publish'].includes(process.env.npm_command);
// The set-up script builds by itself, and an installation without development tools cannot.
const mayBuild = !process.env.PALIER_SETUP_RUNNING && existsSync(join(root, 'node_modules/typescript'));

if (packing) await import('./setup.js');
else if (mayBuild) await import('./build.js');
