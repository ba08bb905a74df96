import type { AgentVersion } from '../../../../domain/agents.ts';
import type { Alert } from '../../../../domain/alerts.ts';
import type { Mail } from '../../../../domain/messages.ts';
import type { Task } from '../../../../domain/tasks.ts';
import type { TaskResult } from '../../../../domain/teams.ts';

/** What must become of a team's task, beyond its status. */
export interface Role {
  taskId: string;
  /** The code that it must fail with, and the tool's error that must lie behind that. */
  code?: string;
  cause?: { taskId: string; tool: string; code: string };
  /** Its agent accepts its children's failures. */
  accepts?: boolean;
  loop?: { warnings: number; isStopped: boolean };
  /** How many messages it sends. Such a task writes the ID of each that it takes in into a step's input or its error. */
  sends?: number;
  version?: { pinned: string; relaunch?: { to: string; fromStep: number }; isWithdrawn?: boolean };
  graph?: { after: string[]; isDoomed: boolean };
}

/** What an agent was shown for one decision, whether or not that decision came to count. */
export interface Sighting {
  taskId: string;
  at: number;
  warnings: number;
  /** The messages that Palier said were not taken in. */
  returned: string[];
  prerequisites: TaskResult[];
  failedChildren: TaskResult[];
}

/** The first two are the drill's own record, and the rest are the API's answers. */
export interface TeamEvidence {
  roles: Role[];
  sightings: Sighting[];
  tasks: Task[];
  mail: Mail[];
  alerts: Alert[];
  agents: Pick<AgentVersion, 'agent' | 'fingerprint'>[];
}
