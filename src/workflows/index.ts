export { sweep } from './sweep.ts';
export { task } from './task.ts';
