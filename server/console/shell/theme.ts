export const THEMES = ['system', 'light', 'dark'] as const;
export type Theme = (typeof THEMES)[number];

/** A browser may refuse storage altogether. The choice then lasts as long as the page. */
function stored(theme?: Theme): string | null | undefined {
  try {
    if (theme) localStorage.setItem('theme', theme);
    return localStorage.getItem('theme');
  } catch {
    return theme ?? document.documentElement.dataset.theme;
  }
}

/** Applies a theme, or the one chosen before. */
export function applyTheme(chosen?: Theme): Theme {
  const name = stored(chosen);
  const theme = THEMES.find((known) => known === name) ?? 'system';
  document.documentElement.dataset.theme = theme;
  return theme;
}
