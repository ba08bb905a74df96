import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { onPath } from '../../src/stack/programs.ts';

const NAMES = ['chromium', 'chromium-browser', 'google-chrome', 'google-chrome-stable'];
const OFFLINE = ['--disable-gpu', '--disable-quic', '--disable-background-networking', '--disable-component-update'];

export const DESKTOP = { width: 1280, height: 800 };
export const PHONE = { width: 375, height: 760 };

export const chromiumPath = process.env.PALIER_CHROMIUM || NAMES.flatMap((name) => onPath(name))[0];

export async function launch() {
  if (!chromiumPath) throw new Error('No Chromium is on PATH or in PALIER_CHROMIUM, and PALIER_REQUIRE_BROWSER is 1.');
  const { chromium } = createRequire(import.meta.url)('playwright-core');
  return chromium.launch({ executablePath: chromiumPath, args: OFFLINE });
}

/** A page in a browser profile of its own. `faults` gets each script error, CSP violation and request to another host. */
export async function newPage(browser, faults, options = {}) {
  const context = await browser.newContext({ viewport: DESKTOP, reducedMotion: 'reduce', locale: 'en-GB', ...options });
  context.setDefaultTimeout(60_000);
  const page = await context.newPage();
  page.on('pageerror', (error) => faults.push(`${page.url()}: ${error.stack}`));
  page.on('dialog', (dialog) => faults.push(`a script opened a dialog: ${dialog.message()}`));
  page.on('console', (message) => {
    if (/Content.Security.Policy|Trusted ?(Type|HTML|Script)/i.test(message.text())) faults.push(message.text());
  });
  page.on('request', (request) => {
    if (!/^(blob:)?http:\/\/127\.0\.0\.1:|^data:/.test(request.url())) faults.push(`a request to ${request.url()}`);
  });
  return page;
}

export const button = (within, name) => within.getByRole('button', { name, exact: true });
export const sees = (within, text) => within.getByText(text).first().waitFor();

/** Opens a dialog, fills its fields by label, and sends it. */
export async function act(page, opener, confirm, fields = {}) {
  await button(page, opener).click();
  const dialog = page.getByRole('dialog');
  for (const [label, value] of Object.entries(fields)) await dialog.getByLabel(label).fill(value);
  await button(dialog, confirm).click();
  await dialog.waitFor({ state: 'detached' });
}

const AXE = readFileSync(createRequire(import.meta.url).resolve('axe-core/axe.min.js'), 'utf8');

async function axeFindings(page, options) {
  const { violations } = await page.evaluate((given) => (globalThis as any).axe.run(given), {
    resultTypes: ['violations'],
    ...options,
  });
  return violations.flatMap(({ id, impact, nodes }) =>
    nodes.map(({ target, failureSummary }) => `${impact} ${id} at ${target}: ${failureSummary}`),
  );
}

const overflows = (page) =>
  page.evaluate(() =>
    [...document.querySelectorAll('html, main, .item, .rows, dialog')]
      .filter((box) => box.scrollWidth > box.clientWidth)
      .map((box) => `${box.tagName}.${box.className} scrolls sideways`),
  );

/**
 * Every axe-core finding, of any impact, on what the page now shows: on a desktop in light, and on a phone in dark.
 * With CONSOLE_SCREENSHOTS naming a folder, each view is also saved there.
 */
export async function audit(page, name) {
  if (!(await page.evaluate(() => 'axe' in globalThis))) await page.evaluate(AXE);
  const findings = [];
  // A theme changes nothing but colours, so the other two pairs need only the check of contrast.
  const contrast = { runOnly: ['color-contrast', 'link-in-text-block'] };
  for (const [colorScheme, viewport, options] of [
    ['dark', DESKTOP, contrast],
    ['dark', PHONE],
    ['light', PHONE, contrast],
    ['light', DESKTOP],
  ] as any) {
    const view = `${name}-${viewport === PHONE ? 'phone' : 'desktop'}-${colorScheme}`;
    await page.emulateMedia({ colorScheme });
    await page.setViewportSize(viewport);
    findings.push(
      ...[...(await axeFindings(page, options)), ...(await overflows(page))].map((finding) => `${view}: ${finding}`),
    );
    const folder = process.env.CONSOLE_SCREENSHOTS;
    if (folder) await page.screenshot({ path: join(folder, `${view}.png`) });
  }
  expect(findings).toEqual([]);
}
