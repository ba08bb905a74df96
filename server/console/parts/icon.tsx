const CIRCLE = 'M12 3a9 9 0 1 0 0 18a9 9 0 0 0 0-18';

const PATHS = {
  inbox: 'M3 13l3-8h12l3 8v6H3zM3 13h5l1 3h6l1-3h5',
  tasks: 'M9 6h12M9 12h12M9 18h12M4 6h.5M4 12h.5M4 18h.5',
  agents: 'M3 20h6v-8h6V4h6',
  alerts: 'M6 17v-6a6 6 0 0 1 12 0v6h2H4zM10 21h4',
  journal: 'M5 3h14v18H5zM9 8h6M9 12h6M9 16h3',
  person: 'M12 4a4 4 0 1 0 0 8a4 4 0 0 0 0-8M4 21c1-7 15-7 16 0',
  search: 'M10 3a7 7 0 1 0 0 14a7 7 0 0 0 0-14M15 15l6 6',
  check: 'M4 13l5 5L20 6',
  warning: 'M12 3l10 18H2zM12 10v5M12 18v.2',
  info: `${CIRCLE}M12 11v6M12 7.5v.2`,
  undo: 'M8 4L3 9l5 5M3 9h12a5.5 5.5 0 0 1 0 11h-4',
  back: 'M15 5l-7 7l7 7',
  out: 'M14 4h6v6M20 4l-9 9M18 14v6H4V6h6',
  power: 'M12 3v9M7 6.5a8 8 0 1 0 10 0',
  download: 'M12 3v12M7 10l5 5l5-5M4 20h16',
  approval: 'M12 3l8 3v6c0 5-4 8-8 9c-4-1-8-4-8-9V6z',
  question: `${CIRCLE}M9.5 9.5c0-3 5-3 5 0c0 2-2.5 2-2.5 4M12 17v.2`,
  suspension: `${CIRCLE}M10 9v6M14 9v6`,
  unknown_outcome: 'M12 3l10 18H2zM12 10v5M12 18v.2',
  handover: 'M3 8h15M14 4l4 4l-4 4M21 16H6M10 12l-4 4l4 4',
  review: 'M2 12c5-9 15-9 20 0c-5 9-15 9-20 0M12 9.5a2.5 2.5 0 1 0 0 5a2.5 2.5 0 0 0 0-5',
};

export type IconName = keyof typeof PATHS;

export function Icon({ name }: { name: IconName }) {
  return (
    <svg class="icon" viewBox="0 0 24 24" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}
