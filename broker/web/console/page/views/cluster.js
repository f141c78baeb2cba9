// What an operator watches: the quorum, the disks, moves under way and open transactions.

import { get, poll } from '../lib/api.js';
import { h, refresh } from '../lib/dom.js';
import { ranges, sentence, size, timeWithZone, unknown } from '../lib/format.js';
import { listing } from '../lib/listing.js';
import { card, empty, heading, meter, pill, pollBanner, topicHref } from '../lib/widgets.js';

/** @param {AbortSignal} signal */
function quorumCard(signal) {
  const [problem, content] = [pollBanner(), h('div', { class: 'stack inset', id: 'quorum' }, h('p', { class: 'muted' }, 'Loading…'))];
  poll(signal, 2000, async () => {
    /** @type {{summary: string, has_controller: boolean, leader: number, voters: number[], in_reach: number[]}} */
    const { summary, has_controller: hasController, leader, voters, in_reach: inReach } = await get('quorum', {}, signal);
    refresh(content, h('p', {}, sentence(summary)), h('div', { class: 'list' }, voters.map((id) => {
      if (!inReach.includes(id)) return pill('bad', `Node ${id} is out of reach`);
      return hasController ? pill('good', `Node ${id} ${id === leader ? 'leads' : 'follows'}`) : pill('warn', `Node ${id} has no leader`);
    })));
  }, problem.report);
  return h('div', { class: 'stack' }, problem.node, card('Quorum', content));
}

/** @param {import('../lib/types.js').Disk} disk */
function fullness({ free_bytes: free, total_bytes: total }) {
  const share = 1 - Number(free) / Number(total);
  return Number(total) > 0 ? meter(share, `${Math.round(100 * share)}% of ${size(total)}`) : unknown;
}

/** @param {import('../lib/types.js').Disk} disk */
function directory({ path, problem, cordoned, incoming }) {
  const movesShown = 5;
  const underWayFirst = incoming.toSorted((a, b) => Number(b.copied_bytes) - Number(a.copied_bytes));
  return [
    h('code', {}, path), cordoned && ' ', cordoned && pill('warn', 'Cordoned'),
    problem !== '' && h('div', { class: 'caution' }, sentence(problem)),
    ...underWayFirst.slice(0, movesShown).map((m) => h('div', { class: 'muted' },
      `${m.topic} ${m.partition} is moving here from ${m.from}: ${size(m.copied_bytes)} of ${size(m.bytes)}`)),
    incoming.length > movesShown && h('div', { class: 'muted' }, `And ${incoming.length - movesShown} more.`),
  ];
}

/** @param {AbortSignal} signal */
function diskList(signal) {
  /** @type {import('../lib/table.js').Column<import('../lib/types.js').Disk>[]} */
  const columns = [
    { title: 'Broker', cell: (d) => h('a', { href: `#/settings?broker=${d.broker}`, 'data-row': true, title: 'Its settings' }, d.broker) },
    { title: 'Directory', style: 'wrap', cell: directory },
    { title: 'Replicas', style: 'number extra', cell: (d) => (d.problem ? unknown : d.replicas) },
    { title: 'Stored', style: 'number', cell: (d) => size(d.bytes), sortBy: (d) => Number(d.bytes) },
    { title: 'Free', style: 'number', cell: (d) => size(d.free_bytes), sortBy: (d) => Number(d.free_bytes) },
    { title: 'Full', style: 'number extra', cell: fullness },
  ];
  return listing({
    label: 'Disks', isTitled: true, route: 'disks', keyOf: (d) => `${d.broker} ${d.path}`, columns,
    whenEmpty: () => empty('No disks to show', 'The brokers do not tell them to this user.'),
  }, signal).node;
}

/** @param {AbortSignal} signal */
function moveList(signal) {
  /** @type {import('../lib/table.js').Column<import('../lib/types.js').Reassignment>[]} */
  const columns = [
    { title: 'Partition', style: 'wrap', cell: (m) => [h('a', { href: topicHref(m.topic, { tab: 'partitions' }), 'data-row': true }, m.topic), ` ${m.partition}`] },
    { title: 'From brokers', cell: (m) => m.from.join(', ') },
    { title: 'To brokers', cell: (m) => m.to.join(', ') },
    { title: 'Copied', style: 'number wrap', cell: (m) => meter(m.bytes === -1 ? 0 : Number(m.copied_bytes) / Number(m.bytes), `${size(m.copied_bytes)} of ${size(m.bytes)}`) },
  ];
  return listing({
    label: 'Moves under way', isTitled: true, route: 'moves', keyOf: (m) => `${m.topic} ${m.partition}`, columns,
    whenEmpty: () => h('p', { class: 'loading brief' }, 'No replica is being moved.'),
  }, signal).node;
}

/** @param {AbortSignal} signal */
function transactionList(signal) {
  /** @type {import('../lib/table.js').Column<import('../lib/types.js').Transaction>[]} */
  const columns = [
    { title: 'Transactional id', style: 'wrap', cell: (t) => t.id },
    { title: 'State', style: 'extra', cell: (t) => t.state },
    { title: 'Began', style: 'wrap', cell: (t) => timeWithZone(t.started_ms), sortBy: (t) => Number(t.started_ms) },
    { title: 'Times out after', style: 'number extra', cell: (t) => `${Number(t.timeout_ms) / 1000} s` },
    { title: 'Partitions', style: 'wrap',
      cell: (t) => Object.entries(t.partitions).map(([topic, some]) => h('div', {}, h('a', { class: 'minor', href: topicHref(topic) }, topic), ` ${ranges(some)}`)) },
  ];
  return listing({
    label: 'Open transactions', isTitled: true, route: 'transactions', keyOf: (t) => t.id, columns,
    whenEmpty: () => h('p', { class: 'loading brief' }, 'No coordinator knows of an open transaction.'),
  }, signal).node;
}

/** @type {import('../lib/types.js').View} */
export function clusterView(_, signal) {
  return h('div', { class: 'stack' }, heading('Cluster', h('a', { href: '#/settings' }, 'Settings of all brokers')),
    quorumCard(signal), diskList(signal), moveList(signal), transactionList(signal));
}
