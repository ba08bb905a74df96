import { allOf, api } from '../api.ts';
import { useLoad } from '../loading.ts';

/** Every identity and version, to be suggested in a filter. */
export function useAgentNames(): string[] {
  const versions = useLoad([], () => allOf(api.agents.list)).value ?? [];
  return [...new Set(versions.flatMap(({ identity, agent }) => [identity, agent]))];
}
