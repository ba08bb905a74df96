import { readFileSync } from 'node:fs';
import { palier } from '../cli/palier.ts';
import { act, button, sees } from './browser.ts';
import { reads, refund } from './shop.ts';

const MARKUP = '<img src=x onerror=alert(1)><a href=/evil>here</a> [pay](/evil) <!channel>';
const HOSTILE = `${MARKUP} \u001b[2J\u009b pay \u202egpj.exe\u2066\u200b\u00a0\u3164\u{e0041}\r`;
const NUMBERS = ['001B', '009B', '202E', '2066', '200B', '00A0', '3164', 'E0041', '000D'].map(
  (digits) => `U+${digits}`,
);
const RAW = /[\p{Cf}\u00a0\u3164]|(?![\n\t])\p{Cc}/u;

/** All of it is there as text, each hidden character by its number, and none of it has become anything else. */
async function expectInert(page, within = page.getByRole('main')) {
  await sees(within, MARKUP);
  expect(await within.locator('mark.unseen').allTextContents()).toEqual(expect.arrayContaining(NUMBERS));
  expect(await page.locator('main img, a[href*=evil]').count()).toBe(0);
  expect(await within.innerText()).not.toMatch(RAW);
}

export function hostileText(stage) {
  test('stays text on every page, in the exports and in the terminal, with its hidden characters shown', async () => {
    const hooks = {
      'get_ticket.run': () => ({ [HOSTILE]: HOSTILE }),
      'refund_order.preview': () => ({ before: { [HOSTILE]: 1 }, after: { [HOSTILE]: HOSTILE } }),
    };
    const script = [
      ...reads('40'),
      { call: HOSTILE, input: {} },
      refund('4\u202e0', { note: HOSTILE }),
      { ask: HOSTILE },
    ];
    const task = await stage.start(script, { objective: HOSTILE, hooks });
    const approval = await task.approval();

    await stage.as('support-lead', ['admin'], `inbox/${approval.id}`, async (page) => {
      const item = page.getByRole('article');
      await sees(item, 'This call holds invisible or direction-changing characters');
      expect(await item.locator('.stakes').innerText()).toContain('orders/4U+202E0');
      await item.locator('summary', { hasText: 'get_ticket' }).click();
      await expectInert(page, item.locator('.disclosed'));
      await expectInert(page);
      await button(page, 'Edit').click();
      await expectInert(page, page.getByRole('dialog').locator('.spelled', { hasText: 'img' }));
      await page.keyboard.press('Escape');
      await act(page, 'Reject', 'Reject the call', { Reason: 'No' });

      await task.is('awaiting_reply');
      const [question] = (await stage.rig.admin.inbox.list({ taskId: task.id })).items;
      for (const path of [
        `inbox/${question.id}`,
        `tasks?search=${task.id}`,
        `tasks/${task.id}`,
        `journal?taskId=${task.id}`,
      ]) {
        await page.goto(`/console/${path}`);
        await expectInert(page);
      }

      const [saved] = await Promise.all([page.waitForEvent('download'), act(page, 'Export', 'Download')]);
      const file = readFileSync(await saved.path(), 'utf8');
      expect(file).not.toMatch(/[^\n\x20-\x7e]/);
      const entries = file
        .trimEnd()
        .split('\n')
        .map((line) => JSON.parse(line));
      expect(entries).toEqual(await task.journal());
      expect(entries[0].values.objective).toBe(HOSTILE);
    });

    const env = { PALIER_URL: stage.url, PALIER_API_KEY: (await stage.rig.person('reader', ['auditor'])).key };
    const commands = [
      ['journal', 'export', '--task', task.id],
      ['inbox', 'list', '--task', task.id, '--json'],
      ['inbox', 'show', approval.id],
    ];
    for (const { stdout } of await Promise.all(commands.map((words) => palier(words, { env })))) {
      expect(stdout).toContain(`${MARKUP} \\u001b[2J\\u009b pay \\u202egpj.exe`);
      expect(stdout).not.toMatch(/[^\n\x20-\x7e\u00a0…]/);
    }
  });
}
