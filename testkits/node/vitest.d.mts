import type { TestAPI } from 'vitest';
import type { Klamm, Options } from './index.js';

/**
 * Returns Vitest's `test` with the fixture `klamm`: a cluster for each test, whose log is shown
 * if the test fails.
 */
export function klammTest(options?: Options): TestAPI<{ klamm: Klamm }>;
