import type { Klamm } from './index.js';

declare global {
  /** The cluster of a test file that runs in the Jest environment `klamm/jest`. */
  var klamm: Klamm;
}
