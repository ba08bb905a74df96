/** Who makes a change. Votes and authorship count by subject, whatever the key. */
export interface Actor {
  subject: string;
  keyId: string | null;
}

/** Subjects are lower case, so nobody can take this name. */
export const PALIER: Actor = { subject: 'Palier', keyId: null };
