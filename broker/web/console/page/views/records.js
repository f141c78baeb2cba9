// The record browser: what to read, the list of records, and the one that is open.

import { act } from '../lib/action.js';
import { post } from '../lib/api.js';
import { fill, h, refresh } from '../lib/dom.js';
import { plural } from '../lib/format.js';
import { setParams } from '../lib/place.js';
import { settlePosition, showPosition } from '../lib/position.js';
import { field, input } from '../lib/widgets.js';
import { Search, Tail } from './record-feeds.js';
import { RecordList } from './record-list.js';

/** @typedef {import('../lib/types.js').Query} Query */
/** @typedef {import('../lib/types.js').Topic} Topic */

/** @param {Topic} topic */
function describeHeldBack(topic) {
  const held = topic.partitions
    .filter((p) => p.stable_offset !== -1 && p.end_offset !== -1)
    .reduce((sum, p) => sum + BigInt(p.end_offset) - BigInt(p.stable_offset), 0n);
  return held > 0n ? `An open transaction holds back ${plural(held, 'record')}. They appear here when it ends.` : null;
}

/** @param {Query} query */
async function download(query) {
  const offsets = await post('plan-export', query);
  h('a', { href: `/console/export?${new URLSearchParams(query)}`, download: '' }).click();
  return `Downloading ${query.filter || query.where ? 'the matches' : 'the records'} in ${plural(offsets, 'offset')}, as JSON Lines.`;
}

class RecordBrowser {
  #live = h('button', { type: 'button', id: 'tail', class: 'live', 'data-key': 't', onclick: () => this.#toggleTail() }, 'Live tail');
  #heldBack = h('div', { class: 'banner warn' });
  #news = h('div', { class: 'banner plain' });
  #reading = new AbortController();
  /** @type {Search | Tail | undefined} */ #feed;
  /** What the list shows, which the fields may have left behind. @type {Query | undefined} */ #query;
  /** How the partitions stood at the last look. @type {string | undefined} */ #standing;
  #isLive;
  #fields;
  #list;
  #topic;
  #signal;

  /**
   * @param {string} topic
   * @param {URLSearchParams} params
   * @param {AbortSignal} signal
   */
  constructor(topic, params, signal) {
    const given = (/** @type {string} */ name) => ({ name, value: params.get(name) ?? '' });
    this.#topic = topic;
    this.#signal = signal;
    this.#isLive = params.has('live');
    this.#list = new RecordList(signal);
    const { filter, where, partition, from } = this.#fields = {
      filter: input({ ...given('filter'), type: 'search', placeholder: 'In key, value or headers', 'data-key': '/' }),
      where: input({ ...given('where'), placeholder: 'customer.id = 42' }),
      partition: input({ ...given('partition'), type: 'number', min: 0, placeholder: 'All' }),
      from: input({ name: 'from', value: showPosition(given('from').value), placeholder: 'start, 1200, 15m, 2026-03-01 12:00' }),
    };
    /** @type {HTMLElement} */
    const exporter = h('button', { type: 'button', onclick: () => act(exporter, async () => download(this.#typed())) }, 'Export');
    const form = h('form', { class: 'toolbar' }, field('Text', filter), field('JSON field', where), field('Partition', partition),
      field('From an offset or time', from), h('div', { class: 'actions' }, h('button', { class: 'primary' }, 'Show'), this.#live, exporter));
    form.addEventListener('submit', (event) => {
      event.preventDefault();
      this.#read('pushState');
    });
    this.node = h('div', { class: 'stack' }, form, this.#heldBack, this.#news, this.#list.node);
    this.#read('replaceState');
    this.#list.openNamed(topic, params.get('open') ?? '');
  }

  /** @returns {Query} */
  #typed() {
    const { filter, where, partition, from } = this.#fields;
    return { topic: this.#topic, filter: filter.value, where: where.value.trim(), partition: partition.value, from: settlePosition(from) };
  }

  /** Ends the present reading, and returns the signal of the next. */
  #stop() {
    this.#reading.abort();
    this.#reading = new AbortController();
    this.#live.ariaPressed = String(this.#isLive);
    fill(this.#news);
    return AbortSignal.any([this.#signal, this.#reading.signal]);
  }

  /**
   * Reads what the fields ask for, and puts that in the address so that it can be shared.
   * @param {'pushState' | 'replaceState'} how
   */
  #read(how) {
    this.#isLive &&= this.#fields.from.value.trim() === '';
    const signal = this.#stop();
    try {
      this.#query = this.#typed();
    } catch (error) {
      this.#feed = undefined;
      this.#list.clear();
      this.#list.setStatus('');
      this.#list.report(error);
      return;
    }
    const { topic: _, ...shared } = this.#query;
    setParams({ ...shared, live: this.#isLive ? '1' : '' }, how);
    if (!this.#isLive) {
      this.#feed = new Search(this.#query, this.#list, signal);
      return;
    }
    if (!(this.#feed instanceof Tail) || JSON.stringify(this.#feed.query) !== JSON.stringify(this.#query)) {
      this.#feed = new Tail(this.#query, this.#list);
    }
    this.#feed.run(signal);
  }

  /** Stopping leaves the records where they are, since one of them is usually the reason. */
  #toggleTail() {
    this.#isLive = !this.#isLive;
    if (this.#isLive) {
      this.#fields.from.value = '';
      this.#read('replaceState');
      return;
    }
    this.#stop();
    setParams({ live: '' });
    this.#list.report(null);
    this.#list.showEmpty(null);
    this.#list.setStatus('The tail is stopped. It carries on from here when you start it again.');
  }

  /** @param {Topic} topic */
  show(topic) {
    this.#fields.partition.max = String(topic.partitions.length - 1);
    refresh(this.#heldBack, describeHeldBack(topic));
    if (this.#feed instanceof Search && this.#query && !this.#feed.isBusy) this.#noticeChanges(this.#feed, this.#query, topic);
  }

  /**
   * Keeps a search from going on to say what has stopped being true. Rows are never taken from under the reader.
   * @param {Search} search
   * @param {Query} query
   * @param {Topic} topic
   */
  #noticeChanges(search, query, topic) {
    const partitions = topic.partitions.filter((p) => query.partition === '' || p.partition === Number(query.partition));
    const written = partitions.reduce((sum, p) => sum + (p.stable_offset === -1 ? 0n : BigInt(p.stable_offset)), 0n);
    const standing = partitions.map((p) => p.start_offset).join();
    const hasChanged = (search.written !== undefined && written > search.written) || standing !== (this.#standing ?? standing);
    this.#standing = standing;
    if (!hasChanged) return;
    if (search.found === 0 && query.filter === '' && query.where === '') {
      this.#feed = new Search(query, this.#list, this.#stop());
    } else {
      refresh(this.#news, 'The topic has changed since this was read. ',
        h('button', { type: 'button', class: 'link', onclick: () => this.#read('replaceState') }, 'Read again'));
    }
  }
}

/** @type {import('./topic.js').Tab} */
export function recordsTab(topic, params, signal) {
  return new RecordBrowser(topic, params, signal);
}
