// A topic's partitions: their sizes, leaders and replicas.

import { h } from '../lib/dom.js';
import { count, offset, size } from '../lib/format.js';
import { statePill } from '../lib/health.js';
import { partitionChart } from '../lib/partition-chart.js';
import { Table } from '../lib/table.js';
import { card, offsetsHint, pill, topicHref } from '../lib/widgets.js';

/** @typedef {import('../lib/types.js').Partition} Partition */

/** @param {Partition} p */
const recordsIn = (p) => (p.start_offset === -1 || p.end_offset === -1 ? -1 : Number(BigInt(p.end_offset) - BigInt(p.start_offset)));

/** @param {Partition} p */
function replicas(p) {
  return p.replicas.map((id) => {
    if (p.adding_replicas.includes(id)) return h('span', { class: 'chip' }, `${id} being added`);
    if (!p.isr.includes(id)) return h('span', { class: 'chip bad' }, `${id} out of sync`);
    return h('span', { class: 'chip' }, p.removing_replicas.includes(id) ? `${id} being removed` : id);
  });
}

/** @type {import('./topic.js').Tab} */
export function partitionsTab(topic) {
  const chart = partitionChart();
  /** @type {import('../lib/table.js').Column<Partition>[]} */
  const columns = [
    { title: 'Partition', sortBy: (p) => p.partition,
      cell: (p) => h('a', { href: topicHref(topic, { partition: String(p.partition) }), 'data-row': true }, p.partition) },
    { title: 'Leader', cell: (p) => (p.leader < 0 ? pill('bad', 'None') : p.leader), sortBy: (p) => p.leader },
    { title: 'Replicas', style: 'extra', cell: replicas, sortBy: (p) => p.isr.length - p.replicas.length },
    { title: 'Health', cell: (p) => statePill(p.health), sortBy: (p) => p.health },
    { title: 'Start offset', style: 'number extra', cell: (p) => offset(p.start_offset) },
    { title: 'End offset', style: 'number extra', cell: (p) => offset(p.end_offset) },
    { title: 'Offsets', hint: offsetsHint, style: 'number extra', cell: (p) => count(recordsIn(p)), sortBy: recordsIn },
    { title: 'Size', style: 'number', cell: (p) => size(p.bytes), sortBy: (p) => Number(p.bytes) },
  ];
  const table = new Table('Partitions', (p) => p.partition, columns);
  return {
    node: h('div', { class: 'stack' }, card('Size by partition', chart.node), card(null, table.node)),
    show({ partitions }) {
      chart.show(partitions);
      table.show(partitions);
    },
  };
}
