/**
 * One test fails on purpose, for kit.vitest.ts to see what is shown.
 *
 * @jest-environment klamm/jest
 */
const { test } = require('@jest/globals');

test('passes', () => klamm.stopBrokers());

test('fails', async () => {
  await klamm.crash();
  throw new Error('on purpose');
});
