import { chromiumPath } from './browser.ts';
import { deciding } from './deciding.ts';
import { formFields } from './form-fields.ts';
import { hostileText } from './hostile-text.ts';
import { overseeing } from './overseeing.ts';
import { pages } from './pages.ts';
import { signingIn } from './signing-in.ts';
import { useStage } from './stage.ts';
import { waiting } from './waiting.ts';

const isSkipped = !chromiumPath && process.env.PALIER_REQUIRE_BROWSER !== '1';
if (isSkipped) {
  process.stderr.write(
    '\nSKIPPED: THE CONSOLE IS NOT TESTED. Put Chromium on PATH, or name it in PALIER_CHROMIUM.\n\n',
  );
}

describe('the edit form', formFields);

// One file, so that they all share one stack and one browser.
(isSkipped ? describe.skip : describe)('the console', () => {
  const stage = useStage();
  describe('pages', () => pages(stage));
  describe('signing in', () => signingIn(stage));
  describe('deciding', () => deciding(stage));
  describe('waiting tasks and reviews', () => waiting(stage));
  describe('overseeing', () => overseeing(stage));
  describe("an agent's text", () => hostileText(stage));
});
