import type { AbstentionReason } from './words.ts';

const QUESTIONS: Record<string, string> = {
  missing_data: 'Can you give what is missing, or say how to go on without it?',
  ambiguous_match: 'Which one is meant?',
  contradictory_rules: 'The rules contradict each other here. What should the agent do?',
  interface_changed: 'A system no longer answers as it was declared to. How should the agent go on?',
  slow_service: 'A service keeps timing out. Should the agent try again, or go on without it?',
} satisfies Record<AbstentionReason, string>;

/** What a task that has abstained asks of a person. Any other suspension asks nothing. */
export function questionFor(reason: string): string | undefined {
  return QUESTIONS[reason];
}
