// A Jest environment that gives each test file a cluster, as the global `klamm`. It is cleared after
// each test, and its log is shown if the test has failed. The environment's option `klamm` is passed to start.
'use strict';

const { TestEnvironment } = require('jest-environment-node');
const { start } = require('./index.js');

class KlammEnvironment extends TestEnvironment {
  #options;
  #console;
  /** @type {import('./index.js').Klamm | undefined} */
  #klamm;

  /** @param {ConstructorParameters<typeof TestEnvironment>} args */
  constructor(...args) {
    super(...args);
    const [{ projectConfig }, context] = args;
    this.#options = /** @type {import('./index.js').Options} */ (projectConfig.testEnvironmentOptions.klamm);
    this.#console = context.console;
  }

  async setup() {
    await super.setup();
    this.global.klamm = this.#klamm = await start(this.#options);
  }

  /** @param {{name: string, test?: {errors: unknown[], concurrent?: boolean}}} event */
  async handleTestEvent({ name, test }) {
    if (name !== 'test_done' || !test || !this.#klamm) return;
    if (test.errors.length > 0) this.#console.error(`Klamm's log:\n${await this.#klamm.log()}`);
    if (!test.concurrent) await this.#klamm.clear(); // or it would empty the topics of tests that still run
  }

  async teardown() {
    await Promise.all([this.#klamm?.stop(), super.teardown()]);
  }
}

module.exports = KlammEnvironment;
