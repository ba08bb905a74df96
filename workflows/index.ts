export { certify } from './certify.ts';
export { notify } from './notify.ts';
export { sweep } from './sweep.ts';
export { task } from './task.ts';
export { upkeep } from './upkeep.ts';
