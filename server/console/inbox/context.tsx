import type { Briefing } from '../../../domain/inbox.ts';
import { api } from '../api.ts';
import { useLoad } from '../loading.ts';
import { Disclosure } from '../parts/disclosure.tsx';
import { Ladder } from '../parts/ladder.tsx';
import { Excerpt, LongText, Text } from '../parts/text.tsx';
import { gistOf, Value } from '../parts/value.tsx';
import { pathTo } from '../shell/address.ts';
import { counted, percent } from '../wording.ts';
import { Part } from './call.tsx';

export function Objective({ briefing: { objective, startedBy, approval } }: { briefing: Briefing }) {
  return (
    <Part title="Objective">
      <p>
        <LongText length={400}>{objective}</LongText>
      </p>
      <p class="muted">
        Started by <Text>{startedBy}</Text>
      </p>
      {approval?.ancestry.toReversed().map((above) => (
        <p key={above.taskId} class="muted">
          Delegated by <a href={pathTo('tasks', above.taskId)}>{above.agent}</a>, for:{' '}
          <LongText length={200}>{above.objective}</LongText>
        </p>
      ))}
    </Part>
  );
}

export function Grounds({ briefing: { detail = '', rules } }: { briefing: Briefing }) {
  return (
    <Part title="Why you are asked">
      <p>
        <Text>{detail}</Text>
      </p>
      {rules.map(({ id, decision, when, reason }) => (
        <div key={id} class="rule">
          {reason && (
            <p>
              <Text>{reason}</Text>
            </p>
          )}
          {(when || decision === 'allow') && (
            <code>
              {(decision === 'allow' || rules.length > 1) && `${id} ${decision === 'allow' ? 'allows it' : 'asks'} `}
              {when && <LongText length={200}>{`when ${when}`}</LongText>}
            </code>
          )}
        </div>
      ))}
    </Part>
  );
}

export function TrackRecord({ briefing: { agent, useCase, declaration } }: { briefing: Briefing }) {
  const { value, problem } = useLoad([agent, useCase], () => api.agents.evidence(agent, { useCase }));
  const record = value?.categories.find(({ category }) => category === declaration?.category);
  const absence = problem ? `It could not be loaded. ${problem.message}` : value ? 'It has none.' : 'Loading…';
  return (
    <Part title={`Record of ${agent} in ${declaration?.category}`}>
      <div class="record">
        {record ? (
          <>
            <p>
              <strong>
                {record.samples === 0
                  ? 'No call checked yet'
                  : `${counted(record.errors, 'error')} in ${counted(record.samples, 'checked call')}`}
              </strong>
              <span class="muted">
                {record.samples === 0
                  ? 'Its error rate is unknown'
                  : `Error rate below ${percent(record.bound)}, at 95%`}
              </span>
            </p>
            <Ladder tier={record.tier} maxTier={record.maxTier} />
          </>
        ) : (
          <p class="muted">
            <Text>{absence}</Text>
          </p>
        )}
      </div>
    </Part>
  );
}

export function Sources({ briefing: { sources, sourceCount, taskId } }: { briefing: Briefing }) {
  return (
    <Part title="Sources read">
      {sourceCount === 0 && <p class="muted">The agent had read nothing.</p>}
      {sources.map(({ index, call, input, output }) => (
        <Disclosure
          key={index}
          summary={
            <>
              <code>{call}</code>
              <span class="muted clipped">
                <Excerpt>{gistOf(input)}</Excerpt>
              </span>
            </>
          }
        >
          <Value value={{ asked: input, got: output }} />
        </Disclosure>
      ))}
      {sourceCount > sources.length && (
        <a href={pathTo('tasks', taskId)}>{counted(sourceCount - sources.length, 'earlier read')} in the task</a>
      )}
    </Part>
  );
}
