// What a streams group has besides members and offsets: its tasks, and the topics of its topology.

import { h } from '../lib/dom.js';
import { Table } from '../lib/table.js';
import { card, empty, topicHref } from '../lib/widgets.js';

/** @typedef {{process_id: string, endpoint: string, active_tasks: string[], standby_tasks: string[]}} Thread */
/** @typedef {{name: string, role: string, partitions: number}} ApplicationTopic */
/** @typedef {{topics: ApplicationTopic[], threads: Record<string, Thread>}} Application */

/** @param {string[]} tasks */
const taskList = (tasks) => (tasks.length > 0 ? tasks.join(' ') : h('span', { class: 'absent' }, 'none'));

/** The cards stay hidden for a group of another type. */
export function applicationCards() {
  /** @type {import('../lib/table.js').Column<Thread & import('../lib/types.js').Member>[]} */
  const taskColumns = [
    { title: 'Client', style: 'wrap', cell: (t) => t.client_id, sortBy: (t) => t.client_id },
    { title: 'Process', style: 'code wrap muted extra', cell: (t) => t.process_id, sortBy: (t) => t.process_id },
    { title: 'Endpoint', style: 'code extra', cell: (t) => t.endpoint },
    { title: 'Active', style: 'code wrap', cell: (t) => taskList(t.active_tasks) },
    { title: 'Standby', style: 'code wrap', cell: (t) => taskList(t.standby_tasks) },
  ];
  /** @type {import('../lib/table.js').Column<ApplicationTopic>[]} */
  const topicColumns = [
    { title: 'Topic', style: 'wrap', sortBy: (t) => t.name,
      cell: (t) => (t.partitions > 0 ? h('a', { href: topicHref(t.name) }, t.name) : t.name) },
    { title: 'Role', cell: (t) => t.role, sortBy: (t) => t.role },
    { title: 'Partitions', style: 'number', cell: (t) => (t.partitions > 0 ? t.partitions : h('span', { class: 'absent' }, 'missing')) },
  ];
  const tasks = new Table('Tasks', (t) => t.id, taskColumns);
  const topics = new Table('Topics', (t) => t.name, topicColumns);
  const node = h('div', { class: 'stack', hidden: true });

  /** @param {import('../lib/types.js').Group & {application?: Application}} group */
  function show({ application, members }) {
    node.hidden = !application;
    if (!application) return;
    if (!node.hasChildNodes()) node.append(card('Tasks', tasks.node), card('Topics of the topology', topics.node));
    tasks.show(members.map((m) => ({ ...m, ...application.threads[m.id] })), empty('No tasks', 'The application is not running.'));
    topics.show(application.topics, empty('No topics', 'The topology reads nothing.'));
  }
  return { node, show };
}
