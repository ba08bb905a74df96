import { toolName } from '../kinds.ts';

/** Two versions of one agent. The first decides in local activities, the second in ordinary ones. */
export const MEMBER = 'member';
export const FIRST = 'member@1';
export const SECOND = 'member@2';
/** An agent whose limits let it exchange mail for as long as it likes. */
export const PEER = 'peer@1';

/** The target does not deduplicate this write, and no person is needed to settle it. */
export const WRITE_KIND = 'settle';
export const WRITE = toolName(WRITE_KIND, true);

/** The read that always fails, and its code. */
export const REFUSAL = { tool: 'search', code: 'quota_exhausted' };
