// The list of topics.

import { changeButton } from '../lib/action.js';
import { get, poll } from '../lib/api.js';
import { h, refresh } from '../lib/dom.js';
import { count, plural, roughly, size, unknown } from '../lib/format.js';
import { partitionsPill, states } from '../lib/health.js';
import { setParams } from '../lib/place.js';
import { Table } from '../lib/table.js';
import { card, empty, filterBox, heading, meter, offsetsHint, pollBanner, topicHref } from '../lib/widgets.js';
import { askToCreate } from './topic-changes.js';

/** @typedef {import('../lib/types.js').TopicRow & {rate: number}} Row The rate is -1 if unknown. */

/** @param {() => number} largestBytes */
function topicTable(largestBytes) {
  /** @type {import('../lib/table.js').Column<Row>[]} */
  const columns = [
    { title: 'Topic', style: 'wide', sortBy: (t) => t.name,
      cell: (t) => [h('a', { href: topicHref(t.name), 'data-row': true }, t.name), t.internal && h('span', { class: 'tag' }, 'internal')] },
    { title: 'Health', cell: (t) => partitionsPill(t.health, t.affected), sortBy: (t) => states.indexOf(t.health) },
    { title: 'Partitions', style: 'number extra', cell: (t) => count(t.partitions), sortBy: (t) => t.partitions },
    { title: 'Replicas', style: 'number extra', cell: (t) => t.replicas, sortBy: (t) => t.replicas },
    { title: 'Offsets', hint: offsetsHint, style: 'number extra', cell: (t) => count(t.records), sortBy: (t) => Number(t.records) },
    { title: 'Records/s', style: 'number steady extra', cell: (t) => (t.rate < 0 ? unknown : roughly(t.rate)), sortBy: (t) => t.rate },
    { title: 'Size', style: 'number', cell: (t) => meter(Number(t.bytes) / largestBytes(), size(t.bytes)), sortBy: (t) => Number(t.bytes) },
  ];
  return new Table('Topics', (t) => t.name, columns);
}

/**
 * @param {import('../lib/types.js').TopicRow[]} topics
 * @param {Row[]} before
 * @param {number} seconds between the two
 * @returns {Row[]}
 */
function withRates(topics, before, seconds) {
  const written = new Map(before.map((t) => [t.name, t.written]));
  return topics.map((t) => {
    const then = written.get(t.name) ?? -1;
    return { ...t, rate: then === -1 || t.written === -1 ? -1 : Number(BigInt(t.written) - BigInt(then)) / seconds };
  });
}

/** @type {import('../lib/types.js').View} */
export function topicsView(params, signal) {
  /** @type {Row[] | undefined} */ let topics;
  let [largestBytes, readAt] = [0, 0];
  const problem = pollBanner();
  const about = h('span');
  const table = topicTable(() => largestBytes);
  const box = filterBox('Filter topics', params, draw);
  const showInternal = h('input', { type: 'checkbox', checked: params.has('internal'), onchange: draw });
  showInternal.addEventListener('change', () => setParams({ internal: showInternal.checked ? '1' : '' }));

  function draw() {
    if (!topics) return;
    const listed = topics.filter((t) => showInternal.checked || !t.internal);
    largestBytes = listed.reduce((most, t) => Math.max(most, Number(t.bytes)), 0);
    refresh(about, `${plural(listed.length, 'topic')}, ${plural(listed.reduce((sum, t) => sum + t.partitions, 0), 'partition')}`);
    table.show(listed.filter((t) => box.passes(t.name)), listed.length > 0
      ? empty('No topic matches', 'The filter looks for its text anywhere in a name.')
      : empty('No topics yet', 'A topic appears here as soon as a client creates it. To make one yourself:', 'klamm topic create orders --partitions 6'));
  }

  poll(signal, 2000, async () => {
    const latest = await get('topics', {}, signal);
    topics = withRates(latest, topics ?? [], (performance.now() - readAt) / 1000);
    readAt = performance.now();
    draw();
  }, problem.report);

  const tools = [h('label', { class: 'check' }, showInternal, 'Internal topics'), box.node, changeButton('Create…', askToCreate, { class: 'primary' })];
  return h('div', { class: 'stack' }, heading('Topics', about, tools), problem.node, card(null, table.node));
}
