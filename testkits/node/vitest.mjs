import { test } from 'vitest';
import { start } from './index.js';

/** @type {typeof import('./vitest.d.mts').klammTest} */
export const klammTest = (options) =>
  test.extend({
    async klamm({ task }, use) {
      const klamm = await start(options);
      await use(klamm);
      try {
        if (task.result?.state === 'fail') console.error(`Klamm's log:\n${await klamm.log()}`);
      } finally {
        await klamm.stop();
      }
    },
  });
