export { certify } from './certify.ts';
export { sweep, upkeep } from './chores.ts';
export { notify } from './notify.ts';
export { task } from './task.ts';
