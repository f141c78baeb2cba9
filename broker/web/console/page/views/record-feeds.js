// The two ways to fill a list of records: page by page, or live.

import { poll, post, whenVisible } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { count, plural, ranges } from '../lib/format.js';
import { showPosition } from '../lib/position.js';
import { session } from '../lib/session.js';
import { empty, shellWord, topicHref } from '../lib/widgets.js';

/** @typedef {import('../lib/types.js').Query} Query */
/** @typedef {import('./record-list.js').RecordList} RecordList */

/** A search goes on by itself until it has this many matches. */
const enoughMatches = 50;
const tailIntervalMs = 500;

/** @param {Query} query */
function nothingFound({ topic, filter, where, from, partition }) {
  if (filter || where) return empty('No record matches', 'The text is sought in keys, values and headers, in any case, and the field in values that are JSON.');
  if (from) return empty('No records from there on', 'Try an earlier position, or clear the field to see the newest.');
  return empty(`This ${partition ? 'partition' : 'topic'} has no records`,
    session.read_only ? 'To write one from a shell:' : [h('a', { href: topicHref(topic, { tab: 'produce' }) }, 'Produce one here'), ', or write from a shell:'],
    `echo hello | klamm produce ${shellWord(topic)}`);
}

/** Reads what is stored, a page at a time. */
export class Search {
  /** The sum of the stable offsets when it began, once that is known. @type {bigint | undefined} */
  written;
  found = 0;
  isBusy = false;
  /** @type {string | null} */ #cursor = null;
  #searched = 0n;
  #shouldPause = false;
  #more = h('button', { type: 'button', onclick: () => (this.isBusy ? (this.#shouldPause = true) : this.#readOn()) });
  #query;
  #list;
  #signal;

  /**
   * @param {Query} query
   * @param {RecordList} list
   * @param {AbortSignal} signal
   */
  constructor(query, list, signal) {
    this.#query = query;
    this.#list = list;
    this.#signal = signal;
    list.clear();
    list.setStatus('Reading…');
    this.#readOn();
  }

  async #readPage() {
    const { filter, where, from } = this.#query;
    /** @type {import('../lib/types.js').RecordPage} */
    const page = await post('records', { ...this.#query, cursor: this.#cursor }, this.#signal);
    this.written ??= BigInt(page.written);
    this.#cursor = page.cursor;
    this.found += page.records.length;
    this.#searched += BigInt(page.searched);
    this.#list.append(page.records);
    this.#list.addNotes(page.notes);
    const amount = filter || where
      ? `${count(this.found)} found in ${count(this.#searched)} of ${plural(this.#searched + BigInt(page.left), 'offset')}`
      : plural(this.found, 'record');
    this.#list.setStatus(`${amount}, ${from ? `oldest first from ${showPosition(from)}` : 'newest first'}`, page.cursor ? this.#more : null);
  }

  async #readOn() {
    [this.isBusy, this.#shouldPause, this.#more.textContent] = [true, false, 'Pause'];
    this.#list.report(null);
    try {
      const goal = this.found + enoughMatches;
      do await this.#readPage();
      while (this.#cursor && this.found < goal && !this.#shouldPause && await whenVisible(this.#signal));
      if (this.found === 0 && !this.#cursor) {
        this.#list.showEmpty(this.#list.hasNotes ? empty('Nothing to show', 'The note above may say why.') : nothingFound(this.#query));
      }
    } catch (error) {
      if (this.#signal.aborted) return;
      this.#list.report(error);
      if (!this.#cursor) this.#list.setStatus('');
    }
    const { filter, where, from } = this.#query;
    [this.isBusy, this.#more.textContent] = [false, filter || where ? 'Search on' : `Load ${from ? 'newer' : 'older'}`];
  }
}

/** Follows a topic. After a stop, a hidden tab or a failure, it carries on from where it was. */
export class Tail {
  /** @type {string | null} */ #cursor = null;
  #seen = 0;
  #skipped = 0;
  #passed = 0n;
  #list;

  /**
   * @param {Query} query
   * @param {RecordList} list
   */
  constructor(query, list) {
    this.query = query;
    this.#list = list;
    list.clear();
  }

  /** @param {AbortSignal} signal stops it */
  run(signal) {
    this.#list.setStatus('Connecting…');
    poll(signal, tailIntervalMs, async () => {
      let update;
      do this.#show(update = await post('tail', { ...this.query, cursor: this.#cursor }, signal));
      while (update.left !== 0 && !document.hidden);
    }, (error) => {
      this.#list.report(error);
      if (error) this.#list.setStatus('Not live. The tail carries on from here when it can.');
    });
  }

  /** @param {import('../lib/types.js').TailUpdate} update */
  #show({ cursor, records, skipped, passed, left, offline, notes }) {
    this.#cursor = cursor;
    this.#seen += records.length + skipped;
    this.#skipped += skipped;
    this.#passed += BigInt(passed);
    if (this.#seen === 0) this.#list.showEmpty(empty('Waiting for records', 'New ones appear here as they are written.'));
    this.#list.report(null);
    this.#list.prepend(records);
    this.#list.addNotes(notes);
    let state = left === 0 ? 'Live' : `Catching up, ${plural(left, 'offset')} behind`;
    if (offline) state = `Without partition ${ranges(offline)}, which has no leader`;
    this.#list.setStatus(`${state}: ${plural(this.#seen, 'record')}`
      + (this.#skipped > 0 ? `, of which ${count(this.#skipped)} came too fast to show` : '')
      + (this.#passed > 0n ? `; ${plural(this.#passed, 'more offset')} passed over to keep up` : ''));
  }
}
