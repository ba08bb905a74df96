/** Who makes a change. Votes and authorship count by subject, whatever the key. */
export interface Actor {
  subject: string;
  keyId: string | null;
  /** As the OpenID Connect provider gave them at sign-in. A key has none. */
  groups?: readonly string[];
}

/** Subjects are lower case, so nobody can take this name. */
export const PALIER: Actor = { subject: 'Palier', keyId: null };
