// One group: its lag over time, its members, and its offsets.

import { changeButton, ChangeDialog } from '../lib/action.js';
import { get, isMissing, poll, post } from '../lib/api.js';
import { fill, h, refresh } from '../lib/dom.js';
import { count, offset, plural, ranges, roughly } from '../lib/format.js';
import { lagText } from '../lib/health.js';
import { Table } from '../lib/table.js';
import { remember, timeChart } from '../lib/time-chart.js';
import { card, empty, groupState, heading, meter, pollBanner, topicHref } from '../lib/widgets.js';
import { applicationCards } from './group-streams.js';
import { askToReset } from './reset.js';

/** @typedef {import('../lib/types.js').Group} Group */
/** @typedef {import('../lib/types.js').GroupOffset} GroupOffset */
/** @typedef {import('../lib/types.js').Member} Member */

const maxRememberedGroups = 20;
/** The lag of the groups that were looked at last, oldest first. @type {Map<string, import('../lib/time-chart.js').Sample[]>} */
const histories = new Map();

/** @param {string} name */
function historyOf(name) {
  const history = histories.get(name) ?? [];
  histories.delete(name);
  histories.set(name, history);
  if (histories.size > maxRememberedGroups) histories.delete([...histories.keys()][0]);
  return history;
}

/** @param {Member} member */
function assignment(member) {
  const topics = Object.entries(member.assignment);
  if (topics.length === 0) return h('span', { class: 'absent' }, 'nothing');
  return topics.map(([topic, partitions]) => h('div', {}, h('a', { class: 'minor', href: topicHref(topic) }, topic), ` ${ranges(partitions)}`));
}

function memberTable() {
  /** @type {import('../lib/table.js').Column<Member>[]} */
  const columns = [
    { title: 'Client', style: 'wrap', cell: (m) => [m.client_id, m.instance_id !== '' && h('span', { class: 'tag' }, m.instance_id)], sortBy: (m) => m.client_id },
    { title: 'Host', style: 'code extra', cell: (m) => m.host.replace(/^\//, ''), sortBy: (m) => m.host },
    { title: 'Member id', style: 'code wrap muted extra', cell: (m) => m.id },
    { title: 'Assigned', style: 'wrap', cell: assignment },
  ];
  return new Table('Members', (m) => m.id, columns);
}

/** @param {() => {largestLag: number, clients: Map<string, string>}} context */
function offsetTable(context) {
  /** @param {GroupOffset} o */
  const nextRecords = (o) => topicHref(o.topic, { partition: String(o.partition), from: o.committed === -1 ? 'start' : String(o.committed) });
  /** @type {import('../lib/table.js').Column<GroupOffset>[]} */
  const columns = [
    { title: 'Topic', style: 'wrap', cell: (o) => o.topic, sortBy: (o) => o.topic },
    { title: 'Partition', cell: (o) => o.partition, sortBy: (o) => o.partition },
    { title: 'Read by', style: 'wrap extra', cell: (o) => context().clients.get(o.member) ?? h('span', { class: 'absent' }, 'nobody') },
    { title: 'Committed', style: 'number',
      cell: (o) => h('a', { href: nextRecords(o), 'data-row': true, title: 'Show the records from here on' }, offset(o.committed)) },
    { title: 'End offset', style: 'number extra', cell: (o) => offset(o.end_offset) },
    { title: 'Lag', style: 'number', cell: (o) => meter(Number(o.lag) / context().largestLag, count(o.lag)), sortBy: (o) => Number(o.lag) },
  ];
  return new Table('Offsets', (o) => `${o.topic} ${o.partition}`, columns);
}

/** @param {string} name */
function askToDelete(name) {
  return new ChangeDialog({
    title: `Delete the group ${name}`, verb: 'Delete the group', destroys: true,
    about: 'Its offsets go with it. A consumer that joins it later begins where its auto.offset.reset says.',
    perform: () => post('delete-group', { name }).then(() => `Deleted the group ${name}.`),
    next: () => '#/groups',
  });
}

/** @type {import('../lib/types.js').View} */
export function groupView(params, signal) {
  const name = params.get('name') ?? '';
  const history = historyOf(name);
  let context = { largestLag: 0, clients: new Map() };
  const problem = pollBanner();
  const about = h('span', { class: 'list' });
  const [members, offsets] = [memberTable(), offsetTable(() => context)];
  const chart = timeChart('Lag over time', ['Records behind'], roughly, history);
  const tools = h('div', { class: 'actions' });
  /** @type {ChangeDialog | undefined} */ let dialog;
  const application = applicationCards();
  const content = h('div', { class: 'stack', hidden: true }, card('Lag', chart.node), card('Members', members.node), card('Offsets', offsets.node),
    application.node);

  async function load() {
    /** @type {Group} */
    const group = await get('group', { name }, signal);
    context = {
      largestLag: group.offsets.reduce((most, o) => Math.max(most, Number(o.lag)), 0),
      clients: new Map(group.members.map((m) => [m.id, m.client_id])),
    };
    const facts = [`${group.type} group`, plural(group.members.length, 'member'), group.assignor && `${group.assignor} assignor`, `coordinator ${group.coordinator}`,
      `lag ${lagText(group)}`];
    refresh(about, groupState(group.state), facts.filter(Boolean).map((fact) => h('span', {}, fact)));
    if (group.lag !== -1) remember(history, [Number(group.lag)]);
    chart.draw(group.lag !== -1);
    members.show(group.members, empty('No members', 'Nothing is consuming in this group, so its offsets can be reset.'));
    offsets.show(group.offsets, empty('No offsets', 'The group has no partitions, and has committed nothing.'));
    application.show(group);
    const obstacle = group.members.length > 0 && `The group has ${plural(group.members.length, 'member')}. Stop its consumers first.`;
    dialog?.obstruct(obstacle);
    refresh(tools, h('a', { href: `#/settings?${new URLSearchParams({ group: name })}` }, 'Settings'),
      group.offsets.length > 0 && changeButton('Reset offsets…', () => (dialog = askToReset(group)).obstruct(obstacle), { id: 'reset' }),
      changeButton('Delete…', () => (dialog = askToDelete(name)).obstruct(obstacle)));
    content.hidden = false;
  }

  poll(signal, 1000, load, (error) => {
    problem.report(error);
    if (error) chart.draw(false);
    if (!isMissing(error)) return;
    content.hidden = true;
    for (const part of [about, tools]) fill(part);
  });
  return h('div', { class: 'stack' },
    heading([h('a', { class: 'crumb', href: '#/groups' }, 'Groups'), name], about, tools), problem.node, content);
}
