import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import type { CategoryEvidence, Curve } from '../../../domain/evidence.ts';
import { api } from '../api.ts';
import { useLoad } from '../loading.ts';
import { Shown } from '../parts/states.tsx';
import { counted, figure, moment, percent } from '../wording.ts';

const HEIGHT = 230;
const MARGIN = { left: 46, right: 8, top: 10, bottom: 24 };

type Points = Curve['points'];

function useWidth() {
  const box = useRef<HTMLElement>(null);
  const [width, setWidth] = useState(600);
  useLayoutEffect(() => {
    const observer = new ResizeObserver(([entry]) => setWidth(entry?.contentRect.width ?? 600));
    if (box.current) observer.observe(box.current);
    return () => observer.disconnect();
  }, []);
  return { box, width };
}

/** The tiers' thresholds lie orders of magnitude apart, so the scale is logarithmic, with zero on its floor. */
function Chart({ points, record }: { points: Points; record: CategoryEvidence }) {
  const { box, width } = useWidth();
  const [pointed, setPointed] = useState<number>();
  const thresholds = Object.entries(record.maxErrorRate);
  const rates = [
    ...Object.values(record.maxErrorRate),
    ...points.flatMap(({ errorRate, bound }) => [errorRate, bound]),
  ];
  const decades = Math.max(1, Math.ceil(-Math.log10(Math.min(...rates.filter((rate) => rate > 0)))));
  const [right, floor] = [width - MARGIN.right, HEIGHT - MARGIN.bottom];
  const y = (rate: number): number =>
    rate > 0 ? MARGIN.top + (-Math.log10(rate) / (decades + 0.4)) * (floor - MARGIN.top) : floor;

  const times = points.map(({ at }) => Date.parse(at));
  const [start = 0, end = 0] = [times[0], times.at(-1)];
  // Samples of one instant, as a replay records them, are spread out in their order.
  const shareOf = (at: number): number =>
    end > start ? ((times[at] ?? 0) - start) / (end - start) : (at + 1) / points.length;
  const x = (at: number): number => MARGIN.left + shareOf(at) * (right - MARGIN.left);
  const line = (key: 'errorRate' | 'bound'): string =>
    points.map((point, at) => `${at ? 'L' : 'M'}${x(at)} ${y(point[key])}`).join('');

  const at = Math.min(pointed ?? Infinity, points.length - 1);
  const point = points[at] as Points[number];
  const follow = (event: PointerEvent): void => {
    const offset = event.clientX - (event.currentTarget as Element).getBoundingClientRect().left;
    const distances = points.map((_, each) => Math.abs(x(each) - offset));
    setPointed(distances.lastIndexOf(Math.min(...distances)));
  };
  const summary = `${counted(point.errors, 'error')} in ${figure(point.samples)}`;
  return (
    <figure ref={box} class="plot">
      <figcaption>
        <span class="rate">Error rate {percent(point.errorRate)}</span>
        <span class="bound">95% bound {percent(point.bound)}</span>
        <small>
          {summary}, {moment(point.at)}
        </small>
      </figcaption>
      <svg
        height={HEIGHT}
        role="img"
        aria-label={`Error rate and its bound over time: ${summary}`}
        onPointerMove={follow}
        onPointerLeave={() => setPointed(undefined)}
      >
        {[...Array.from({ length: decades + 1 }, (_, power) => 10 ** -power), 0].map((rate) => (
          <g key={rate} class="grid">
            <path d={`M${MARGIN.left} ${y(rate)}H${right}`} />
            <text x={MARGIN.left - 8} y={y(rate) + 4} text-anchor="end">
              {percent(rate)}
            </text>
          </g>
        ))}
        <path class="area" d={`${line('bound')}V${floor}H${x(0)}z`} />
        {thresholds.map(([tier, rate]) => (
          <g key={tier} class="threshold">
            <path d={`M${MARGIN.left} ${y(rate)}H${right}`} />
            <text x={right} y={y(rate) - 5} text-anchor="end">
              {tier} {percent(rate)}
            </text>
          </g>
        ))}
        <path class="bound" d={line('bound')} />
        <path class="rate" d={line('errorRate')} />
        <circle class="bound" cx={x(at)} cy={y(point.bound)} r="3.5" />
        <circle class="rate" cx={x(at)} cy={y(point.errorRate)} r="3.5" />
        <text x={MARGIN.left} y={HEIGHT - 5}>
          {moment(new Date(start).toISOString())}
        </text>
        <text x={right} y={HEIGHT - 5} text-anchor="end">
          {moment(new Date(end).toISOString())}
        </text>
      </svg>
    </figure>
  );
}

export function Plot({ agent, record }: { agent: string; record: CategoryEvidence }) {
  const { category, useCase, samples, errors } = record;
  const loaded = useLoad([agent, category, useCase, samples, errors], () =>
    api.evidence.curve({ agent, category, useCase }),
  );
  return (
    <div class="plotted">
      <Shown from={loaded}>
        {({ points }) =>
          points.length > 0 ? (
            <Chart points={points} record={record} />
          ) : (
            <p class="muted blank">Nothing to plot yet. Reviews and approvals of its calls build the record.</p>
          )
        }
      </Shown>
    </div>
  );
}
