import type { EvidenceSource } from '../../../domain/evidence.ts';
import type { Rating, ReviewKind } from '../../../domain/reviews.ts';
import type { Flag, Positioned, Ref } from '../columns.ts';

/** What one operation says of one agent version. A child's operation also has a row for each ancestor. */
export interface EvidenceRow {
  /** The operation's ID, or the digest of a replayed call's key. */
  id: string;
  fingerprint: string;
  environment: string;
  useCase: string;
  category: string;
  source: EvidenceSource;
  verdict: Rating;
  /** Null exactly if it was correct. */
  errorKind: string | null;
  taskId: string | null;
  recordedBy: string;
  at: number;
  /** 0 for an error that has not yet been held against its grant. */
  isWeighed: Flag;
}

export interface ReviewRow {
  /** The operation's ID. */
  id: string;
  taskId: string;
  fingerprint: string;
  useCase: string;
  category: string;
  kind: ReviewKind;
  status: 'pending' | Rating;
  errorKind: string | null;
  correctionRef: Ref | null;
  reasonRef: Ref | null;
  reviewedBy: string | null;
  appliedAs: string | null;
  createdAt: number;
  deadlineAt: number;
}

/** The file that a version declares, encrypted. */
export interface CriticalCasesRow {
  fingerprint: string;
  digest: string;
  file: string;
  sealed: Uint8Array;
}

export interface CertificationRow {
  id: string;
  fingerprint: string;
  /** Of the file of cases that is run. */
  digest: string;
  status: 'running' | 'passed' | 'failed';
  requestedBy: string;
  startedAt: number;
  casesRun: number;
  /** The results so far, masked and encrypted. */
  sealed: Uint8Array;
}

export interface AutonomyTables {
  evidence: Positioned<EvidenceRow>;
  reviews: Positioned<ReviewRow>;
  criticalCases: CriticalCasesRow;
  certifications: Positioned<CertificationRow>;
  /** `hour` counts hours since 1970. */
  hourlyCalls: { identity: string; hour: number; calls: number };
}
