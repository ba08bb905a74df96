import { useRef, useState } from 'preact/hooks';
import type { JournalReport } from '../../../domain/journal.ts';
import { api } from '../api.ts';
import { Action, Dialog } from '../parts/dialog.tsx';
import { Icon } from '../parts/icon.tsx';
import { Notice } from '../parts/states.tsx';
import { Text } from '../parts/text.tsx';
import { counted } from '../wording.ts';
import { download } from './export.tsx';

function Report({ ok, entries, chains, problems }: JournalReport) {
  return (
    <Notice tone={ok ? 'good' : 'bad'} isAlert>
      <strong>{ok ? 'The journal is intact:' : 'The journal does not verify:'}</strong>{' '}
      {ok
        ? `${counted(entries, 'entry', 'entries')} in ${counted(chains, 'chain')}.`
        : `${counted(problems.length, 'problem')}.`}
      {problems.map(({ chain, seq, problem }) => (
        <p key={`${chain} ${seq} ${problem}`}>
          <Text>{[chain, seq && `entry ${seq}`, problem].filter(Boolean).join(': ')}</Text>
        </p>
      ))}
    </Notice>
  );
}

async function verify(file: File | undefined): Promise<JournalReport> {
  if (!file) return api.journal.verify();
  const checkpoint = await new Response(file).json().catch(() => {
    throw new Error(`${file.name} is not a checkpoint: it is not JSON.`);
  });
  return api.journal.verifyAgainst({ checkpoint });
}

function Verifying({ onClose }: { onClose(): void }) {
  const [report, setReport] = useState<JournalReport>();
  const file = useRef<HTMLInputElement>(null);
  const run = async (): Promise<void> => {
    setReport(undefined);
    setReport(await verify(file.current?.files?.[0]));
  };
  return (
    <Dialog
      title="Verify the journal"
      confirm="Check every chain"
      dismiss="Close"
      staysOpen
      onSubmit={run}
      onClose={onClose}
    >
      <p class="muted">
        This finds an entry that was edited, removed or reordered. A checkpoint also finds a cut-off end.
      </p>
      <label class="field">
        <span>
          Checkpoint <small>optional</small>
        </span>
        <input ref={file} type="file" accept=".json" onChange={() => setReport(undefined)} />
      </label>
      {report && <Report {...report} />}
    </Dialog>
  );
}

export function Verification() {
  const [isOpen, setOpen] = useState(false);
  const saveCheckpoint = async (): Promise<void> => {
    const checkpoint = await api.journal.checkpoint();
    download(`palier-checkpoint-${checkpoint.position}.json`, [`${JSON.stringify(checkpoint, null, 2)}\n`]);
  };
  return (
    <>
      <button type="button" onClick={() => setOpen(true)}>
        <Icon name="check" />
        Verify
      </button>
      {isOpen && <Verifying onClose={() => setOpen(false)} />}
      <Action label="Checkpoint" title="Take a checkpoint" confirm="Download" onSubmit={saveCheckpoint}>
        <p class="muted">
          A signed digest of every entry so far. Keep it where those who can write to the store cannot.
        </p>
      </Action>
    </>
  );
}
