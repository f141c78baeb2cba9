// A topic's settings, with those that were made on the topic first.

import { h } from '../lib/dom.js';
import { Table } from '../lib/table.js';
import { card, empty, pill } from '../lib/widgets.js';

/** @type {import('./topic.js').Tab} */
export function settingsTab() {
  /** @type {import('../lib/table.js').Column<import('../lib/types.js').Setting>[]} */
  const columns = [
    { title: 'Setting', style: 'code', cell: (s) => s.name, sortBy: (s) => s.name },
    { title: 'Value', style: 'code wrap', cell: (s) => s.value },
    { title: 'Source', cell: (s) => (s.default ? h('span', { class: 'muted' }, 'Default') : pill('good', 'Set on the topic')) },
  ];
  const table = new Table('Settings', (s) => s.name, columns);
  return {
    node: card(null, table.node),
    show({ settings = [] }) {
      table.show(settings.toSorted((a, b) => Number(a.default) - Number(b.default)),
        empty('The settings are hidden', 'The ACLs do not let this node describe them.'));
    },
  };
}
