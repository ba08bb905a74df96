import type { ComponentChildren } from 'preact';
import { useState } from 'preact/hooks';

/** Draws its content only while it is open, since a value can be a megabyte long. */
export function Disclosure(props: { summary: ComponentChildren; startsOpen?: boolean; children: ComponentChildren }) {
  const [isOpen, setOpen] = useState(props.startsOpen ?? false);
  return (
    <details open={isOpen} onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>{props.summary}</summary>
      {isOpen && <div class="disclosed">{props.children}</div>}
    </details>
  );
}
