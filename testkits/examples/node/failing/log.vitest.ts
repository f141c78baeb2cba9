// One test fails on purpose, for kit.vitest.ts to see what is shown.
import { klammTest } from 'klamm/vitest';

const test = klammTest();

test('passes', ({ klamm }) => klamm.stopBrokers());

test('fails', async ({ klamm }) => {
  await klamm.crash();
  throw new Error('on purpose');
});
