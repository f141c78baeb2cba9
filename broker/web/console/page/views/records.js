// The record browser: what to read, the list of records, and the one that is open.

import { h, refresh } from '../lib/dom.js';
import { plural } from '../lib/format.js';
import { field, input, topicHref } from '../lib/widgets.js';
import { readPages, tail } from './record-feeds.js';
import { RecordList } from './record-list.js';

/** @param {import('../lib/types.js').Topic} topic */
function describeHeldBack(topic) {
  const held = topic.partitions
    .filter((p) => p.stable_offset !== -1 && p.end_offset !== -1)
    .reduce((sum, p) => sum + BigInt(p.end_offset) - BigInt(p.stable_offset), 0n);
  return held > 0n ? `An open transaction holds back ${plural(held, 'record')}. They appear here when it ends.` : null;
}

/** @type {import('./topic.js').Tab} */
export function recordsTab(topic, params, signal) {
  const filter = input({ name: 'filter', type: 'search', placeholder: 'Text in key, value or headers', 'data-key': '/', value: params.get('filter') ?? '' });
  const partition = input({ name: 'partition', type: 'number', min: 0, placeholder: 'All', value: params.get('partition') ?? '' });
  const from = input({ name: 'from', placeholder: 'start, 1200, 15m, 2026-03-01 12:00', value: params.get('from') ?? '' });
  const live = h('button', { type: 'button', id: 'tail', class: 'live', 'data-key': 't', onclick: toggleTail }, 'Live tail');
  const heldBack = h('div', { class: 'banner warn' });
  const list = new RecordList(signal);
  let [isLive, reading] = [params.has('live'), new AbortController()];

  /** Stopping leaves the records where they are, since one of them is usually the reason. */
  function toggleTail() {
    isLive = !isLive;
    if (isLive) from.value = '';
    const query = restart();
    if (isLive) tail(query, list, AbortSignal.any([signal, reading.signal]));
    else list.setStatus('The tail is stopped.');
  }

  function read() {
    isLive &&= from.value.trim() === '';
    (isLive ? tail : readPages)(restart(), list, AbortSignal.any([signal, reading.signal]));
  }

  /** Ends the present reading, and puts the next in the address so that it can be shared. */
  function restart() {
    reading.abort();
    reading = new AbortController();
    live.ariaPressed = String(isLive);
    const query = { filter: filter.value, partition: partition.value, from: from.value.trim() };
    const shared = Object.entries({ ...query, live: isLive ? '1' : '' }).filter(([, value]) => value !== '');
    history.replaceState(null, '', topicHref(topic, Object.fromEntries(shared)));
    return { topic, ...query };
  }

  const form = h('form', { class: 'toolbar' }, field('Filter', filter), field('Partition', partition),
    field('From an offset or time', from), h('button', { class: 'primary' }, 'Show'), live);
  form.addEventListener('submit', (event) => {
    event.preventDefault();
    read();
  });
  read();
  return {
    node: h('div', { class: 'stack' }, form, heldBack, list.node),
    show(latest) {
      partition.max = String(latest.partitions.length - 1);
      refresh(heldBack, describeHeldBack(latest));
    },
  };
}
