import type { Client } from '@temporalio/client';
import type { Logger } from 'pino';
import type { Ledger } from '../ledger.ts';

/** What it takes to keep Temporal in step with the store. */
export interface Line {
  ledger: Ledger;
  temporal: Client;
  log: Logger;
}
