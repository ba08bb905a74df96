import { join } from 'node:path';
import { ROOT, run } from '../cli/palier.ts';

test('the mail agent works alone, and stops at a planted address that a killed worker had read', async () => {
  const { code, stdout, stderr } = await run(process.execPath, [join(ROOT, 'examples/mail/demo.js')]);
  expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
  expect(stdout).toMatch(/nobody is asked.*SIGKILL.*appears only in.*the body of mail\/M-103.*was not sent/s);
});
