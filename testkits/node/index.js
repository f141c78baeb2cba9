// index.d.ts documents this module.
'use strict';

const { KlammError, Testbed } = require('./testbed.js');

/** @import { Klamm, Match, Options, Rule } from './index.d.ts' */

/**
 * @param {Options} options
 * @returns {Promise<Klamm>}
 */
async function start({ brokers = 1, topics = [], settings = {}, seed, restore, flags = [], ...unknown } = {}) {
  if (Object.keys(unknown).length > 0) throw new TypeError(`start has no option ${Object.keys(unknown)[0]}`);
  const testbed = new Testbed([
    `--brokers=${brokers}`,
    ...topics.map((topic) => `--topic=${topic}`),
    ...Object.entries(settings).map(([name, value]) => `--override=${name}=${value}`),
    ...(seed ? [`--seed=${seed}`] : []),
    ...(restore ? [`--restore=${restore}`] : []),
    ...flags,
  ]);
  await testbed.awaitReady();
  return {
    bootstrapServers: testbed.ready.addresses.join(','),
    brokers: testbed.ready.addresses,
    registryUrl: testbed.ready.registry ?? '',
    stop: () => testbed.close(),
    [Symbol.asyncDispose]: () => testbed.close(),
    log: async () => (await testbed.call('GET', 'log')).text,
    ...failures(testbed),
  };
}

/**
 * @param {Testbed} testbed
 * @returns {import('./index.d.ts').Failures}
 */
function failures(testbed) {
  /** @type {(path: string, body?: object) => Promise<void>} */
  const post = async (path, body) => void (await testbed.call('POST', path, body));
  /** @type {(verb: string) => (...ids: number[]) => Promise<void>} */
  const onBrokers = (verb) => (...ids) => post(`brokers/${verb}`, { ids, all: ids.length === 0 });
  return {
    async status() {
      const { rules, brokers, kafka_version: kafkaVersion } = await testbed.call('GET', 'faults');
      return { rules: rules ?? [], brokers, kafkaVersion };
    },
    fail: (error, match) => addRule(testbed, { action: 'error', error }, match),
    delay: (ms, match) => addRule(testbed, { action: 'delay', delay_ms: Math.ceil(ms) }, match),
    disconnect: (match) => addRule(testbed, { action: 'disconnect' }, match),
    loseReply: (match) => addRule(testbed, { action: 'lose_reply' }, match),
    removeRules: async () => void (await testbed.call('DELETE', 'faults')),
    stopBrokers: onBrokers('stop'),
    crash: onBrokers('crash'),
    restart: onBrokers('restart'),
    isolate: onBrokers('isolate'),
    heal: onBrokers('heal'),
    leader: async (topic, partition) =>
      (await testbed.call('GET', `leaders/${encodeURIComponent(topic)}/${partition}`)).broker,
    moveLeader: async (topic, partition, broker) =>
      (await testbed.call('POST', 'move-leader', { topic, partition, broker })).broker,
    rebalance: (group) => post('rebalance', { group }),
    pretend: (version) => post('pretend', { kafka_version: version }),
    reset: () => post('reset'),
    clear: () => post('clear'),
    awaitRecords: (topic, count, { timeoutMs } = {}) => post('await/records', { topic, count, timeout_ms: timeoutMs }),
    awaitStable: (group, { members, timeoutMs } = {}) =>
      post('await/stable', { group, members, timeout_ms: timeoutMs }),
    awaitCaughtUp: (group, { timeoutMs } = {}) => post('await/caught-up', { group, timeout_ms: timeoutMs }),
  };
}

/**
 * @param {Testbed} testbed
 * @param {object} action
 * @param {Match} match
 * @returns {Promise<Rule>}
 */
async function addRule(testbed, action, { clientId, ...match } = {}) {
  const { id } = await testbed.call('POST', 'faults', { ...match, client_id: clientId, ...action });
  const remove = async () => void (await testbed.call('DELETE', `faults/${id}`));
  const fired = async () => (await testbed.call('GET', `faults/${id}`)).fired;
  return { fired, remove, [Symbol.asyncDispose]: remove };
}

module.exports = { KlammError, start };
