export { default } from './palier.config.ts';
