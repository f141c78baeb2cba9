// A bounded list of records, beside the one that is open.

import { contentOf } from '../lib/bytes.js';
import { fill, h, refresh } from '../lib/dom.js';
import { offset, sentence, size, time, timeWithZone } from '../lib/format.js';
import { setParams } from '../lib/place.js';
import { oneLine } from '../lib/text.js';
import { problemBanner } from '../lib/widgets.js';
import { recordPanel } from './record-panel.js';

/** @typedef {import('../lib/types.js').Preview} Preview */

const maxLiveRows = 500;
const maxPagedRows = 1000;
const maxNotes = 5;

/** @param {string} title */
function columnHead(title) {
  const zone = title === 'Time' && h('span', { class: 'zone' }, ` in ${Intl.DateTimeFormat().resolvedOptions().timeZone}`);
  return h('th', { scope: 'col', class: title.toLowerCase() }, title, zone);
}

export class RecordList {
  #body = h('tbody');
  #table = h('table', { class: 'records', 'aria-label': 'Records' },
    h('thead', {}, h('tr', {}, ['Partition', 'Offset', 'Time', 'Key', 'Value', 'Size'].map(columnHead))),
    this.#body);
  #placeholder = h('div');
  #status = h('span', { id: 'record-status' });
  #action = h('span');
  #panel = h('aside', { class: 'card panel', 'aria-label': 'Record', hidden: true });
  #problem = problemBanner();
  #notes = h('div', { class: 'stack' });
  /** @type {Set<string>} */ #noted = new Set();
  /** The open record as PARTITION-OFFSET, or empty. Its row may not be in the list. */
  #openName = '';
  #opened = new AbortController();

  /** @param {AbortSignal} signal */
  constructor(signal) {
    signal.addEventListener('abort', () => this.#opened.abort());
    this.report = this.#problem.report;
    this.node = h('div', { class: 'stack' }, this.#problem.node, this.#notes, h('div', { class: 'browser' },
      h('section', { class: 'card' }, h('div', { class: 'status' }, this.#status, this.#action), h('div', { class: 'scroller' }, this.#table), this.#placeholder),
      this.#panel));
  }

  clear() {
    fill(this.#body);
    fill(this.#placeholder);
    this.#table.hidden = true;
    this.report(null);
    this.#noted.clear();
    fill(this.#notes);
  }

  get hasNotes() {
    return this.#noted.size > 0;
  }

  /** @param {string[]} notes on where the list is not quite what was asked for */
  addNotes(notes) {
    this.#noted = new Set([...this.#noted, ...notes].slice(-maxNotes));
    refresh(this.#notes, [...this.#noted].map((note) => h('div', { class: 'banner warn' }, sentence(note))));
  }

  /** @param {Node | null} explanation */
  showEmpty(explanation) {
    refresh(this.#placeholder, explanation);
  }

  /**
   * @param {string} text
   * @param {HTMLElement | null} action
   */
  setStatus(text, action = null) {
    refresh(this.#status, text);
    if (this.#action.firstChild !== action) fill(this.#action, action);
  }

  /** @param {Preview[]} previews */
  append(previews) {
    const rows = this.#rowsFor(previews);
    const isContinued = this.#body.rows.length > 0;
    this.#body.append(...rows);
    while (this.#body.rows.length > maxPagedRows) this.#body.deleteRow(0);
    if (isContinued) rows[0]?.scrollIntoView({ block: 'center' });
  }

  /** @param {Preview[]} previews */
  prepend(previews) {
    const rows = this.#rowsFor(previews);
    for (const row of rows) row.classList.add('fresh');
    this.#body.prepend(...rows);
    while (this.#body.rows.length > maxLiveRows) this.#body.deleteRow(-1);
  }

  /** @param {Preview[]} previews */
  #rowsFor(previews) {
    if (previews.length > 0) {
      this.#table.hidden = false;
      fill(this.#placeholder);
    }
    return previews.map((preview) => {
      const { record } = preview;
      const label = `Open offset ${record.offset} of partition ${record.partition}`;
      const [day, hour] = time(record.timestamp).split(' ');
      const name = `${record.partition}-${record.offset}`;
      const open = () => this.openNamed(record.topic, name, preview);
      const row = h('tr', { 'data-record': name, class: name === this.#openName && 'open', onclick: open },
        h('td', { class: 'partition' }, record.partition),
        h('td', { class: 'offset' }, h('button', { type: 'button', class: 'link', 'data-row': true, 'aria-label': label }, offset(record.offset))),
        h('td', { class: 'time', title: timeWithZone(record.timestamp) }, hour ? [h('span', { class: 'day' }, `${day} `), hour] : day),
        h('td', { class: 'key code' }, oneLine(preview.key?.json || contentOf(record, 'key'), 'none')),
        h('td', { class: 'value code' }, oneLine(preview.value?.json || contentOf(record, 'value'), 'tombstone')),
        h('td', { class: 'size' }, size(preview.value_bytes)));
      // While a record is open, the keys that move between rows open each.
      row.addEventListener('focusin', () => this.#openName && open());
      return row;
    });
  }

  /**
   * @param {string} topic
   * @param {string} name PARTITION-OFFSET
   * @param {Preview} [preview]
   */
  openNamed(topic, name, preview) {
    if (name === this.#openName || !/^\d+-\d+$/.test(name)) return;
    this.#select(name);
    const [partition, at] = name.split('-');
    fill(this.#panel, recordPanel({ topic, partition, offset: at }, preview, () => this.#close(), this.#opened.signal));
  }

  #close() {
    /** @type {HTMLElement | null} */ (this.#body.querySelector('.open button'))?.focus({ preventScroll: true });
    this.#select('');
    fill(this.#panel);
  }

  /** @param {string} name */
  #select(name) {
    this.#opened.abort();
    this.#opened = new AbortController();
    this.#openName = name;
    for (const row of this.#body.rows) row.classList.toggle('open', row.dataset.record === name);
    this.#panel.hidden = name === '';
    setParams({ open: name });
  }
}
