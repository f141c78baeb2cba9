// One topic: its heading, and the tab that the address names.

import { get, poll } from '../lib/api.js';
import { h, refresh } from '../lib/dom.js';
import { plural, size } from '../lib/format.js';
import { partitionsPill } from '../lib/health.js';
import { heading, problemBanner, topicHref } from '../lib/widgets.js';
import { partitionsTab } from './partitions.js';
import { produceTab } from './produce.js';
import { recordsTab } from './records.js';
import { settingsTab } from './settings.js';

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
  return [
    partitionsPill(topic.health, topic.partitions.filter((p) => p.health === topic.health).length),
    ...[plural(topic.partitions.length, 'partition'), plural(topic.replicas, 'replica')].map((text) => h('span', {}, text)),
    topic.records !== -1 && h('span', {}, plural(topic.records, 'record')),
    topic.bytes !== -1 && h('span', {}, size(topic.bytes)),
  ];
}

/** @type {import('../lib/types.js').View} */
export function topicView(params, signal) {
  const name = params.get('name') ?? '';
  const chosen = tabs.find((tab) => tab.id === params.get('tab')) ?? tabs[0];
  const tab = chosen.open(name, params, signal);
  const problem = problemBanner();
  const about = h('span', { class: 'list' });
  const content = h('div', { class: 'stack' },
    h('nav', { class: 'tabs', 'aria-label': 'Parts of the topic' },
      tabs.map((t) => h('a', { href: topicHref(name, { tab: t.id }), 'aria-current': t === chosen && 'page' }, t.title))),
    tab.node);

  let wasFound = false;
  poll(signal, 2000, async () => {
    /** @type {Topic} */
    const topic = await get('topic', { name }, signal);
    wasFound = true;
    refresh(about, summarize(topic));
    tab.show?.(topic);
  }, (error) => {
    problem.report(error);
    content.hidden = !wasFound;
  });

  return h('div', { class: 'stack' }, heading([h('a', { class: 'crumb', href: '#/topics' }, 'Topics'), name], about), problem.node, content);
}
