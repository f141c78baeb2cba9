// One topic: its heading, and the tab that the address names.

import { changeButton } from '../lib/action.js';
import { get, isMissing, poll } from '../lib/api.js';
import { fill, h, refresh } from '../lib/dom.js';
import { plural, size } from '../lib/format.js';
import { partitionsPill } from '../lib/health.js';
import { session } from '../lib/session.js';
import { heading, offsetsHint, pollBanner, tabBar, topicHref } from '../lib/widgets.js';
import { partitionsTab } from './partitions.js';
import { produceTab } from './produce.js';
import { recordsTab } from './records.js';
import { settingsTab } from './settings.js';
import { askToDelete, askToEmpty, askToGrow } from './topic-changes.js';

/** @typedef {import('../lib/types.js').Topic} Topic */
/** @typedef {(topic: string, params: URLSearchParams, signal: AbortSignal) => {node: Node, show?: (topic: Topic) => void}} Tab */

/** @type {{id: string, title: string, open: Tab}[]} */
const tabs = [
  { id: 'records', title: 'Records', open: recordsTab },
  { id: 'partitions', title: 'Partitions', open: partitionsTab },
  { id: 'produce', title: 'Produce', open: produceTab },
  { id: 'settings', title: 'Settings', open: settingsTab },
];

/** @param {Topic} topic */
function summarize(topic) {
  const isCompacted = topic.settings?.some((s) => s.name === 'cleanup.policy' && s.value.includes('compact'));
  return [
    partitionsPill(topic.health, topic.partitions.filter((p) => p.health === topic.health).length),
    ...[plural(topic.partitions.length, 'partition'), plural(topic.replicas, 'replica')].map((text) => h('span', {}, text)),
    topic.records !== -1 && h('span', { title: offsetsHint }, plural(topic.records, 'offset'), isCompacted && ', compacted'),
    topic.bytes !== -1 && h('span', {}, size(topic.bytes)),
  ];
}

/** @param {Topic} topic */
function changes(topic) {
  return topic.internal ? [] : [
    changeButton('Add partitions…', () => askToGrow(topic)),
    changeButton('Empty…', () => askToEmpty(topic.name)),
    changeButton('Delete…', () => askToDelete(topic.name)),
  ];
}

/** @type {import('../lib/types.js').View} */
export function topicView(params, signal) {
  const name = params.get('name') ?? '';
  const offered = tabs.filter((t) => t.id !== 'produce' || !session.read_only);
  const chosen = offered.find((t) => t.id === params.get('tab')) ?? tabs[0];
  const problem = pollBanner();
  const [about, tools, content] = [h('span', { class: 'list' }), h('div', { class: 'actions' }), h('div', { class: 'stack' })];
  let life = new AbortController();

  /** A tab lives as long as its topic, so one that is created again starts afresh. */
  function openTab() {
    life = new AbortController();
    const opened = chosen.open(name, params, AbortSignal.any([signal, life.signal]));
    fill(content, tabBar('Parts of the topic', offered, chosen, (tab) => topicHref(name, { tab })), opened.node);
    return opened;
  }

  let tab = openTab();
  poll(signal, 2000, async () => {
    /** @type {Topic} */
    const topic = await get('topic', { name }, signal);
    if (life.signal.aborted) tab = openTab();
    refresh(about, summarize(topic));
    refresh(tools, changes(topic));
    tab.show?.(topic);
  }, (error) => {
    problem.report(error);
    if (!isMissing(error)) return;
    life.abort();
    for (const part of [about, tools, content]) fill(part);
  });

  return h('div', { class: 'stack' }, heading([h('a', { class: 'crumb', href: '#/topics' }, 'Topics'), name], about, tools), problem.node, content);
}
