import { TIERS } from '../../../domain/lists.ts';
import type { Tier } from '../../../domain/words.ts';
import { phrase } from '../wording.ts';

/** The four tiers as stairs: filled up to the one held, and hollow above the highest that the policy allows. */
export function Ladder({ tier, maxTier = 'auto' }: { tier: Tier; maxTier?: Tier }) {
  const [held, highest] = [TIERS.indexOf(tier), TIERS.indexOf(maxTier)];
  return (
    <span class="ladder">
      <span class="stairs" aria-hidden="true">
        {TIERS.map((name, at) => (
          <i key={name} title={phrase(name)} class={at <= held ? 'held' : at > highest ? 'barred' : ''} />
        ))}
      </span>
      {phrase(tier)}
    </span>
  );
}
