// The list of groups.

import { get, poll } from '../lib/api.js';
import { h, refresh } from '../lib/dom.js';
import { count, plural } from '../lib/format.js';
import { lagText } from '../lib/health.js';
import { Table } from '../lib/table.js';
import { card, empty, filterBox, groupHref, groupState, heading, meter, pollBanner, topicHref } from '../lib/widgets.js';

/** @typedef {import('../lib/types.js').GroupRow} Row */

const maxNamedTopics = 3;

/** @param {Row} group */
function topicsOf({ topics }) {
  return h('span', { class: 'list' },
    topics.slice(0, maxNamedTopics).map((name) => h('a', { class: 'minor', href: topicHref(name) }, name)),
    topics.length > maxNamedTopics && h('span', { class: 'muted' }, `and ${count(topics.length - maxNamedTopics)} more`));
}

/** @type {import('../lib/types.js').View} */
export function groupsView(params, signal) {
  /** @type {Row[] | undefined} */ let groups;
  let largestLag = 0;
  const box = filterBox('Filter by group or topic', params, draw);
  const problem = pollBanner();
  const about = h('span');
  /** @type {import('../lib/table.js').Column<Row>[]} */
  const columns = [
    { title: 'Group', style: 'wide', cell: (g) => h('a', { href: groupHref(g.name), 'data-row': true }, g.name || '(no name)'), sortBy: (g) => g.name },
    { title: 'State', cell: (g) => groupState(g.state), sortBy: (g) => g.state },
    { title: 'Type', style: 'extra', cell: (g) => g.type, sortBy: (g) => g.type },
    { title: 'Topics', style: 'wrap extra', cell: topicsOf },
    { title: 'Members', style: 'number extra', cell: (g) => count(g.members), sortBy: (g) => g.members },
    { title: 'Lag', style: 'number', cell: (g) => meter(Number(g.known_lag) / largestLag, lagText(g)), sortBy: (g) => Number(g.known_lag) },
  ];
  const table = new Table('Groups', (g) => g.name, columns);

  function draw() {
    if (!groups) return;
    largestLag = groups.reduce((most, g) => Math.max(most, Number(g.known_lag)), 0);
    refresh(about, `${plural(groups.length, 'group')}, ${count(groups.filter((g) => g.members > 0).length)} with members`);
    table.show(groups.filter((g) => box.passes(g.name, ...g.topics)), groups.length > 0
      ? empty('No group matches', 'The filter looks in the names of groups and of their topics.')
      : empty('No groups yet', ['A group appears when a consumer with a ', h('code', {}, 'group.id'), ' joins it or commits an offset.']));
  }

  poll(signal, 2000, async () => {
    groups = await get('groups', {}, signal);
    draw();
  }, problem.report);

  return h('div', { class: 'stack' }, heading('Groups', about, box.node), problem.node, card(null, table.node));
}
