// The cluster at a glance: its health, its throughput and its brokers.

import { get, poll } from '../lib/api.js';
import { h, refresh } from '../lib/dom.js';
import { count, roughly, sentence, size, unknown } from '../lib/format.js';
import { partitionsPill, statePill, states, toneOf } from '../lib/health.js';
import { session } from '../lib/session.js';
import { Table } from '../lib/table.js';
import { remember, timeChart } from '../lib/time-chart.js';
import { card, empty, heading, pill, pollBanner, stat } from '../lib/widgets.js';

/** @typedef {import('../lib/types.js').Broker} Broker */
/** @typedef {import('../lib/types.js').Cluster} Cluster */
/** @typedef {import('../lib/types.js').Traffic} Traffic */
/** @typedef {{records: number, bytesIn: number, bytesOut: number}} Rates */

// These outlive the view, so that the charts go on where they were.
/** @type {import('../lib/time-chart.js').Sample[]} */ const recordHistory = [];
/** @type {import('../lib/time-chart.js').Sample[]} */ const byteHistory = [];

/**
 * Returns each broker's rates between two readings. One that restarted in between has none.
 * @param {Traffic[]} before
 * @param {Traffic[]} after
 */
function ratesBetween(before, after) {
  /** @type {Map<number, Rates>} */
  const rates = new Map();
  for (const now of after) {
    const then = before.find((t) => t.broker === now.broker);
    if (!then || now.time_ms <= then.time_ms) continue;
    const rate = (/** @type {keyof Traffic} */ key) => (1000 * Number(BigInt(now[key]) - BigInt(then[key]))) / (now.time_ms - then.time_ms);
    const found = { records: rate('produced_records'), bytesIn: rate('produced_bytes'), bytesOut: rate('fetched_bytes') };
    if (Object.values(found).every((value) => value >= 0)) rates.set(now.broker, found);
  }
  return rates;
}

/** @param {number | undefined} bytes */
const perSecond = (bytes) => (bytes === undefined ? unknown : `${size(bytes)}/s`);

/** @param {Cluster} cluster */
function summarize(cluster) {
  const unwell = cluster.brokers.filter((b) => b.state !== 'up').length;
  const sizes = cluster.brokers.map((b) => Number(b.bytes)).filter((bytes) => bytes >= 0);
  const stored = size(sizes.length === 0 ? -1 : sizes.reduce((sum, bytes) => sum + bytes));
  const worst = states.find((state) => cluster.partition_states[state] > 0);
  return [
    stat('Brokers', count(cluster.brokers.length), unwell > 0 ? pill('bad', `${unwell} not up`) : pill('good', 'All up')),
    stat('Partitions', count(cluster.partitions), worst && partitionsPill(worst, cluster.partition_states[worst])),
    stat('Topics', h('a', { href: '#/topics' }, count(cluster.topics)), 'With internal ones'),
    stat('Stored', stored, sizes.length === cluster.brokers.length ? 'In all replicas' : `On ${sizes.length} of ${cluster.brokers.length} brokers`),
  ];
}

/** @param {import('../lib/types.js').Health} health */
function conditions(health) {
  return [
    health.conditions.map((c) => h('div', { class: `banner ${toneOf(c.severity)}` },
      statePill(c.severity), ` ${sentence(c.summary)} `, c.severity !== 'notice' && h('a', { href: '#/doctor' }, 'Ask the doctor'))),
    health.unknown.map((gap) => h('div', { class: 'banner warn' }, statePill('unknown'), ` ${sentence(gap)}`)),
  ];
}

/** @param {(broker: Broker) => Rates | undefined} ratesOf */
function brokerTable(ratesOf) {
  /** @type {import('../lib/table.js').Column<Broker>[]} */
  const columns = [
    { title: 'Broker', cell: (b) => [h('b', {}, b.id), b.rack !== '' && h('span', { class: 'tag' }, b.rack)], sortBy: (b) => b.id },
    { title: 'State', cell: (b) => statePill(b.state) },
    { title: 'Listeners', style: 'code wrap extra', cell: (b) => b.listeners.join(' ') },
    { title: 'Leads', style: 'number', cell: (b) => count(b.leaders), sortBy: (b) => b.leaders },
    { title: 'Replicas', style: 'number extra', cell: (b) => count(b.replicas), sortBy: (b) => b.replicas },
    { title: 'Stored', style: 'number', cell: (b) => size(b.bytes), sortBy: (b) => Number(b.bytes) },
    { title: 'In', style: 'number steady extra', cell: (b) => perSecond(ratesOf(b)?.bytesIn) },
    { title: 'Out', style: 'number steady extra', cell: (b) => perSecond(ratesOf(b)?.bytesOut) },
  ];
  return new Table('Brokers', (b) => b.id, columns);
}

/** @type {import('../lib/types.js').View} */
export function overviewView(_, signal) {
  /** @type {Broker[]} */ let brokers = [];
  /** @type {Traffic[]} */ let traffic = [];
  let rates = ratesBetween([], []);
  const problem = pollBanner();
  const [about, stats, welcome] = [h('span', { class: 'list' }), h('div', { class: 'stats' }), h('div')];
  const alarms = h('div', { class: 'stack', role: 'status' });
  const table = brokerTable((broker) => rates.get(broker.id));
  const records = timeChart('Records produced per second', ['Produced'], (value) => `${roughly(value)}/s`, recordHistory);
  const bytes = timeChart('Bytes per second', ['In', 'Out'], perSecond, byteHistory);
  const charts = h('div', { class: 'halves', hidden: session.remote }, card('Records', records.node), card('Throughput', bytes.node));

  poll(signal, 2000, async () => {
    /** @type {Cluster} */
    const cluster = await get('cluster', {}, signal);
    refresh(about, h('span', {}, 'Cluster ', h('code', {}, cluster.id)), h('span', {}, `Quorum: ${cluster.quorum}`));
    refresh(alarms, ...conditions(cluster.health));
    refresh(stats, summarize(cluster));
    refresh(welcome, cluster.topics === 0 && cluster.health.status === 'ok' && card(null, empty('The broker is ready, and holds nothing yet',
      ['Point any Kafka client at ', h('code', {}, session.bootstrap[0]), ', or write a first record:'],
      'echo hello | klamm produce greetings')));
    table.show(brokers = cluster.brokers);
  }, problem.report);

  poll(signal, 1000, async () => {
    rates = ratesBetween(traffic, traffic = await get('traffic', {}, signal));
    if (brokers.length > 0) table.show(brokers);
    // Only Klamm's brokers tell their traffic.
    charts.hidden = session.remote && traffic.length === 0 && recordHistory.length === 0;
    // A sum without a broker that may be working would look like a fall.
    const isKnown = rates.size > 0 && brokers.every((b) => b.state === 'down' || rates.has(b.id));
    const total = (/** @type {keyof Rates} */ key) => [...rates.values()].reduce((sum, r) => sum + r[key], 0);
    if (isKnown) {
      remember(recordHistory, [total('records')]);
      remember(byteHistory, [total('bytesIn'), total('bytesOut')]);
    }
    records.draw(isKnown);
    bytes.draw(isKnown);
  }, (error) => { // The other poll reports what fails here too.
    if (!error) return;
    rates = ratesBetween([], []);
    for (const chart of [records, bytes]) chart.draw(false);
  });

  return h('div', { class: 'stack' }, heading('Overview', about), problem.node, alarms, welcome, stats, charts, card('Brokers', table.node));
}
