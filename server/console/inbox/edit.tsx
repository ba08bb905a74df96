import type { ComponentChildren } from 'preact';
import { useId, useState } from 'preact/hooks';
import { useAction } from '../loading.ts';
import { type Answers, Dialog, ReasonField } from '../parts/dialog.tsx';
import { type Change, Changes } from '../parts/preview.tsx';
import { Refusal } from '../parts/states.tsx';
import { LongText, Text } from '../parts/text.tsx';
import { holdsUnseen, spelledOut } from '../unseen.ts';
import { editOf, type FormField, fieldsOf, read, textOf } from './schema-fields.ts';

const ERROR_KINDS = ['wrong_target', 'wrong_amount', 'wrong_action', 'not_needed', 'missing_check'];

export function ErrorKindField() {
  return (
    <label class="field">
      <span>
        Kind of error <small>optional, for the agent's record</small>
      </span>
      <input
        name="errorKind"
        list="error-kinds"
        pattern="[A-Za-z0-9][\w.\-]*"
        title="One word, such as wrong_target"
        maxLength={100}
        autocomplete="off"
      />
      <datalist id="error-kinds">
        {ERROR_KINDS.map((kind) => (
          <option key={kind} value={kind} />
        ))}
      </datalist>
    </label>
  );
}

interface ControlProps {
  field: FormField;
  text: string;
  fault: string | undefined;
  onText(text: string): void;
  onReveal: (() => void) | undefined;
}

function Control({ field, text, fault, onText, onReveal }: ControlProps) {
  const id = useId();
  const { kind, schema, choices, isMasked, value } = field;
  const shared = {
    id,
    value: text,
    'aria-invalid': fault !== undefined,
    'aria-describedby': `${id}-help`,
    onInput: (event: Event) => onText((event.target as HTMLInputElement).value),
  };
  const placeholder = isMasked ? 'Masked. It stays as it is, unless you type another value.' : undefined;
  const isLong = kind === 'json' || (typeof value === 'string' && /[\r\n]|.{70}/.test(value));
  const options = [...new Set([textOf(field), ...choices.map((choice) => JSON.stringify(choice))])];
  return (
    <div class="field">
      <label for={id}>
        <Text>{field.path.join('.')}</Text> {kind === 'json' && <small>JSON</small>}
      </label>
      {kind === 'choice' ? (
        <select {...shared}>
          {options.map((option) => (
            <option key={option} value={option}>
              {option === '' ? 'Leave as it is' : spelledOut(option.replace(/^"(.+)"$/, '$1'))}
            </option>
          ))}
        </select>
      ) : isLong ? (
        <textarea
          {...shared}
          class={kind}
          rows={text === '' ? 1 : 4}
          placeholder={placeholder}
          spellcheck={kind === 'text'}
        />
      ) : (
        <input
          {...shared}
          placeholder={placeholder}
          inputMode={kind === 'number' ? 'decimal' : 'text'}
          autocomplete="off"
        />
      )}
      <small id={`${id}-help`}>
        {fault && <span class="fault">{fault} </span>}
        {typeof schema.description === 'string' && <LongText length={200}>{schema.description}</LongText>}
        {holdsUnseen(text) && (
          <span class="spelled">
            With its hidden characters: <LongText>{text}</LongText>
          </span>
        )}{' '}
        {onReveal && (
          <button type="button" class="link" onClick={onReveal}>
            Reveal
          </button>
        )}
      </small>
    </div>
  );
}

interface EditProps {
  title: string;
  confirm: string;
  explanation: string;
  schema: unknown;
  input: unknown;
  masks?: { hidden: string[]; reveal(field: string): Promise<void> };
  onSubmit(edit: Record<string, unknown>, answers: Answers): Promise<unknown>;
  onClose(): void;
  children?: ComponentChildren;
}

/** A form made from a tool's JSON Schema. It sends the changed fields, and shows exactly those beforehand. */
export function EditDialog({ schema, input, masks, explanation, onSubmit, children, ...dialog }: EditProps) {
  const [typed, setTyped] = useState(new Map<string, string>());
  const revealing = useAction();
  const controls = fieldsOf(schema, input).map((field) => {
    const key = JSON.stringify(field.path);
    const text = typed.get(key) ?? textOf(field);
    return { field, key, text, reading: read(field, text) };
  });
  const changes = controls.flatMap(({ field: { path, value }, reading }): Change[] =>
    'value' in reading && JSON.stringify(reading.value) !== JSON.stringify(value)
      ? [{ path, before: value, after: reading.value }]
      : [],
  );
  const revealerOf = ({ path }: FormField) => {
    const own = masks?.hidden.filter((name) => `${name}.`.startsWith(`input.${path.join('.')}.`)) ?? [];
    return own.length > 0 ? () => revealing.run(() => Promise.all(own.map((name) => masks?.reveal(name)))) : undefined;
  };

  return (
    <Dialog
      {...dialog}
      summary={changes.length > 0 && <Changes changes={changes} headings={['Proposed', 'Yours']} />}
      canSubmit={changes.length > 0 && controls.every(({ reading }) => 'value' in reading)}
      onSubmit={(answers) => onSubmit(editOf(changes), answers)}
    >
      <p class="muted">{controls.length > 0 ? explanation : 'This call has no field to edit.'}</p>
      {controls.map(({ field, key, text, reading }) => (
        <Control
          key={key}
          field={field}
          text={text}
          fault={'fault' in reading ? reading.fault : undefined}
          onText={(next) => setTyped((before) => new Map(before).set(key, next))}
          onReveal={revealerOf(field)}
        />
      ))}
      <Refusal problem={revealing.problem} />
      <ReasonField />
      {children}
    </Dialog>
  );
}
