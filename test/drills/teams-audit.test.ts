import { audit } from '../../devtools/drills/audit/audit.ts';

const errorOf = (code, more = {}) => ({ code, message: 'It went wrong', retryable: false, ...more });

/** A small run of every scenario, in which all went well. */
function cleanRun() {
  const teams = { roles: [], sightings: [], tasks: [], mail: [], alerts: [], agents: [] } as any;
  const journal = [];
  const note = (taskId, type, data = {}) =>
    journal.push({ position: journal.length, taskId, type, data, at: new Date(1000).toISOString() });
  const add = (id, role, { steps = [], ...fields }: any = {}, seen: any = {}, types = []) => {
    const status = fields.error ? 'failed' : 'completed';
    const numbered = steps.map((step, index) => ({ index, call: 'look', ...step }));
    teams.roles.push({ taskId: id, ...role });
    teams.tasks.push({ id, status, steps: numbered, stepCount: steps.length, ...fields });
    const blank = { at: 2000, warnings: 0, returned: [], prerequisites: [], failedChildren: [] };
    if (seen) teams.sightings.push({ taskId: id, ...blank, ...seen });
    for (const type of ['task.started', ...types, 'task.ending', `task.${status}`]) note(id, type);
  };

  const looping = { steps: [{}, { warning: 'Stop' }, {}], error: errorOf('loop_detected', { steps: [0, 1, 2] }) };
  add('looper', { loop: { warnings: 1, isStopped: true } }, looping, { warnings: 1 }, ['loop.warned']);
  add('steady', { loop: { warnings: 0, isStopped: false } });
  teams.alerts.push({ taskId: 'looper', kind: 'loop' });

  const send = (result) => ({ call: 'send_message', input: { to: 'reader' }, ...result });
  const sends = ['msg_1', 'msg_2', 'msg_3'].map((messageId) => send({ output: { messageId } }));
  add('m/reader', { sends: 0 }, { steps: [{ input: 'msg_1' }], error: errorOf('gave_up', { message: 'Bye msg_2' }) });
  const refused = send({ error: { code: 'recipient_ended' } });
  add('m/writer', { sends: 4 }, { steps: [...sends, refused] }, { returned: ['msg_3'] });
  note('m/writer', 'step.failed', { step: 3 });
  teams.mail = ['taken', 'taken', 'dead'].map((status, at) => ({
    id: `msg_${at + 1}`,
    from: 'm/writer',
    to: 'm/reader',
    status,
  }));
  teams.alerts.push({ taskId: 'm/reader', kind: 'dead_letter', message: 'The message msg_3 was not taken in.' });

  const cause = { taskId: 'child', tool: 'search', code: 'quota_exhausted' };
  const failure = () => ({ taskId: 'child', error: errorOf('no_sources', { cause: { ...cause } }) });
  add('child', { code: 'no_sources', cause }, { parentId: 'parent', error: failure().error });
  const parent = { steps: [{ call: 'wait_for_tasks' }], failedChildren: [{ ...failure(), accepted: true }] };
  add('parent', { accepts: true }, parent, { failedChildren: [failure()] });

  teams.agents = ['1', '2'].map((version) => ({ agent: `a@${version}`, fingerprint: `f${version}` }));
  const steps = ['1', '2'].map((v) => ({ fingerprint: `f${v}`, input: { by: `a@${v}` }, output: { by: `a@${v}` } }));
  const version = { pinned: 'a@1', relaunch: { to: 'a@2', fromStep: 1 }, isWithdrawn: true };
  add('moved', { version }, { steps, fingerprint: 'f2' }, {}, ['task.reassigned']);
  note('moved', 'task.suspended', { reason: 'version_gone' });

  add('first', { graph: { after: [], isDoomed: false } }, { output: 'Answer 1' });
  const prerequisites = [{ taskId: 'first', status: 'completed', output: 'Answer 1' }];
  add('second', { graph: { after: ['first'], isDoomed: false } }, {}, { prerequisites }, [
    'task.unblocked',
    'task.woken',
  ]);
  add('doomed', { graph: { after: ['child'], isDoomed: true } }, { error: errorOf('prerequisite_failed') }, null);

  const of = (items, key) => (id) => items.find((item) => item[key] === id);
  const palier = { operations: [], approvals: [], grants: [], journal, verification: { ok: true } };
  const rest = { tools: {}, expectations: [], quotas: [], killSwitches: [], injections: [], effects: [], tasks: [] };
  return {
    teams,
    note,
    task: of(teams.tasks, 'id'),
    role: of(teams.roles, 'taskId'),
    seen: of(teams.sightings, 'taskId'),
    entry: (id, type) => journal.find((entry) => entry.taskId === id && entry.type === type),
    findings: () => audit({ ...rest, palier, teams } as any).findings,
  };
}

const set = Object.assign;

test('a run in which all went well has no finding', () => {
  expect(cleanRun().findings()).toEqual([]);
});

test.each<[string, string, (run: ReturnType<typeof cleanRun>) => unknown]>([
  ['duplicate', 'Nobody asked', (run) => run.teams.tasks.push({ ...run.task('first'), id: 'twin' })],

  ['loop', 'warned 0 times', (run) => set(run.task('looper').steps[1], { warning: undefined })],
  ['loop', 'warned 2 times', (run) => run.note('looper', 'loop.warned')],
  ['loop', 'not shown', (run) => set(run.seen('looper'), { warnings: 0 })],
  ['loop', '0 alerts', (run) => run.teams.alerts.shift()],
  ['loop', '1 alerts', (run) => run.teams.alerts.push({ taskId: 'steady', kind: 'loop' })],
  ['loop', 'not stopped', (run) => set(run.task('looper').error, { code: 'max_steps' })],
  ['loop', 'does not name', (run) => set(run.task('looper').error, { steps: [] })],

  ['mail', 'taken in 2 times', (run) => set(run.task('m/reader').steps[0], { input: 'msg_1 msg_1' })],
  ['mail', 'also reported', (run) => run.seen('m/writer').returned.push('msg_1')],
  ['mail', 'msg_1 was neither', (run) => set(run.task('m/reader').steps[0], { input: '' })],
  ['mail', 'msg_3 was neither', (run) => run.seen('m/writer').returned.pop()],
  ['mail', 'msg_3 was neither', (run) => run.teams.alerts.pop()],
  ['mail', 'wrongly listed', (run) => set(run.teams.mail[0], { status: 'pending' })],
  ['mail', 'out of order', (run) => run.task('m/writer').steps.reverse()],
  ['mail', '4 sends, not 5', (run) => set(run.role('m/writer'), { sends: 5 })],
  ['mail', 'no message was stored', (run) => run.teams.mail.shift()],
  ['mail', 'no send accounts', (run) => run.teams.mail.push({ ...run.teams.mail[0], id: 'msg_4' })],
  ['mail', 'without cause', (run) => set(run.task('m/writer').steps[3].error, { code: 'unknown_recipient' })],
  ['mail', 'without cause', (run) => set(run.entry('m/reader', 'task.ending'), { position: 1000 })],

  ['errorReport', 'without a typed error', (run) => set(run.task('doomed'), { error: undefined })],
  ['errorReport', 'not timeout', (run) => set(run.role('child'), { code: 'timeout' })],
  ['errorReport', 'does not carry', (run) => set(run.role('child').cause, { code: 'other' })],
  ['errorReport', 'does not list', (run) => set(run.task('parent'), { status: 'cancelled', failedChildren: [] })],
  ['errorReport', 'not shown', (run) => set(run.seen('parent').failedChildren[0].error, { cause: undefined })],
  ['errorReport', 'completed over', (run) => set(run.role('parent'), { accepts: false })],
  ['errorReport', 'completed over', (run) => set(run.task('parent').failedChildren[0], { accepted: false })],

  ['version', 'Step 0 has another', (run) => set(run.task('moved').steps[0], { fingerprint: 'f2' })],
  ['version', 'code of a@2', (run) => set(run.task('moved').steps[0].input, { by: 'a@2' })],
  ['version', 'code of a@1', (run) => set(run.task('moved').steps[1].output, { by: 'a@1' })],
  ['version', 'ended on another', (run) => set(run.task('moved'), { fingerprint: 'f1' })],
  ['version', 'changed hands 2', (run) => run.note('moved', 'task.reassigned')],
  ['version', 'did not say so', (run) => set(run.entry('moved', 'task.suspended'), { data: {} })],

  ['dependency', 'task.started 2 times', (run) => run.note('first', 'task.started')],
  ['dependency', 'task.woken 2 times', (run) => run.note('second', 'task.woken')],
  ['dependency', 'before first had ended', (run) => set(run.seen('second'), { at: 999 })],
  ['dependency', 'without the result', (run) => set(run.task('first'), { output: 'Answer 2' })],
  ['dependency', 'without the result', (run) => run.seen('second').prerequisites.pop()],
  ['dependency', 'left asleep', (run) => set(run.task('doomed'), { status: 'blocked' })],
  ['dependency', 'watchdog', (run) => run.teams.alerts.push({ taskId: 'second', kind: 'asleep' })],
  ['dependency', 'without ever running', (run) => run.teams.sightings.pop()],
  [
    'dependency',
    'ran although',
    (run) => {
      const prerequisites = [{ taskId: 'child', status: 'failed', error: run.task('child').error }];
      run.teams.sightings.push({ ...run.seen('first'), taskId: 'doomed', prerequisites });
    },
  ],
])('counts as %s: %s', (type, detail, spoil) => {
  const run = cleanRun();
  spoil(run);
  expect(run.findings()).toMatchObject([{ type, detail: expect.stringContaining(detail) }]);
});
