import { readdirSync, readFileSync } from 'node:fs';

const folder = new URL('releases/', import.meta.url);

/** The commit of each recorded release. */
export const RELEASES = readdirSync(folder);

export const readText = (release, name) => readFileSync(new URL(`${release}/${name}`, folder), 'utf8');
export const readLines = (release, name) => readText(release, name).trimEnd().split('\n');
export const readJson = (release, name) => JSON.parse(readText(release, name));
export const readJsonLines = (release, name) => readLines(release, name).map((line) => JSON.parse(line));
