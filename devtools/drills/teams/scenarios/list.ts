import type { TeamScenario } from '../round.ts';
import { teamErrors } from './errors.ts';
import { teamGraphs } from './graphs.ts';
import { teamLoops } from './loops.ts';
import { teamMail } from './mail.ts';
import { teamVersions } from './versions.ts';

/** Every team scenario, in the order in which they run. */
export const TEAM_SCENARIOS: readonly TeamScenario[] = [teamLoops, teamMail, teamErrors, teamVersions, teamGraphs];
