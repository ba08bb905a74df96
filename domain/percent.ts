/** `0.01234` gives `1.23%`. */
export function percent(rate: number): string {
  return `${Number((rate * 100).toPrecision(3))}%`;
}
