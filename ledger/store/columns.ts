import type { Generated } from 'kysely';

export type Flag = 0 | 1;
/** The keyed digest under which `payloads` holds an encrypted value. */
export type Ref = string;
/** The order of insertion, by which lists are paged. */
export type Positioned<Row> = Row & { position: Generated<number> };
