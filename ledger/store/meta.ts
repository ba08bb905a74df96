import { runCompiled } from './compiled.ts';
import type { Db } from './engine.ts';

type MetaName = 'schema' | 'store_id' | 'key_check' | 'rights_revision';

export async function readMeta(db: Db, name: MetaName): Promise<string | undefined> {
  const [row] = await runCompiled(db, 'meta', [name], ([wanted]) =>
    db.selectFrom('meta').select('value').where('name', '=', wanted),
  );
  return row?.value;
}

export async function writeMeta(db: Db, name: MetaName, value: string): Promise<void> {
  await db
    .insertInto('meta')
    .values({ name, value })
    .onConflict((conflict) => conflict.column('name').doUpdateSet({ value }))
    .execute();
}
