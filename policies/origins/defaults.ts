import { LINKS, Origin, type Sensitive } from '../../domain/origins.ts';
import type { Verdict } from '../../domain/policy.ts';
import { covers, spellingOf } from './spelling.ts';
import type { Traced } from './trace.ts';

// What origins mean to a verdict, where no rule says otherwise.

export function withKnown<Each extends Traced>(known: readonly string[], traced: readonly Each[]): Each[] {
  return traced.map((each) => {
    const spelling = spellingOf(each.value);
    return known.some((entry) => covers(entry, spelling)) ? { ...each, origin: 'known', place: undefined } : each;
  });
}

export function isDoubtful({ kind, origin }: Pick<Traced, 'kind' | 'origin'>): boolean {
  return origin === 'nowhere' || (origin === 'untrusted' && kind !== 'identifier');
}

/** As conditions read it: the least trusted origin of each argument's values, or `absent` if it has none. */
export function originsByArgument(sensitive: Sensitive = {}, traced: readonly Traced[] = []): Record<string, string> {
  const names = [...Object.keys(sensitive), LINKS, ...traced.map(({ argument }) => argument)];
  const worstOf = (name: string): string =>
    Origin.options.findLast((origin) => traced.some((each) => each.argument === name && each.origin === origin)) ??
    'absent';
  return Object.fromEntries([...new Set(names)].map((name) => [name, worstOf(name)]));
}

function named(doubts: readonly Traced[]): string {
  const names = doubts.map(({ argument, kind }) => (kind === 'link' ? 'a link' : `"${argument}"`));
  return [...new Set(names)].join(' and ');
}

/** What becomes of a call that the rules let pass. No reason holds a value, since one may be secret. */
export function objectionTo(traced: readonly Traced[], waived: readonly string[]): Omit<Verdict, 'rules'> | undefined {
  const doubts = traced.filter((each) => isDoubtful(each) && !waived.includes(each.argument));
  const invented = doubts.filter(({ kind }) => kind === 'identifier');
  if (invented.length > 0) {
    const reason = `The value of ${named(invented)} came from neither the request nor any result. Do not guess it: look it up, or ask.`;
    return { decision: 'deny', code: 'invented_value', reason };
  }
  if (doubts.length === 0) return undefined;
  const reason = `The value of ${named(doubts)} came from neither the request, a person nor a trusted field.`;
  return { decision: 'require_approval', code: 'untrusted_destination', reason };
}
