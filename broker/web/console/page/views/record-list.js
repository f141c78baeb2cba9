// A bounded list of records, beside the one that is open.

import { contentOf, toHex, toText } from '../lib/bytes.js';
import { fill, h, refresh } from '../lib/dom.js';
import { offset, size, time } from '../lib/format.js';
import { problemBanner } from '../lib/widgets.js';
import { recordPanel } from './record-panel.js';

/** @typedef {import('../lib/types.js').Preview} Preview */

const maxLiveRows = 200;
const maxPagedRows = 1000;

/**
 * @param {import('../lib/bytes.js').Content} content
 * @param {string} whenNull
 */
function oneLine(content, whenNull) {
  if (content === null || content === '') return h('span', { class: 'absent' }, content === null ? whenNull : 'empty');
  return typeof content === 'string' ? toText(content) : h('span', { class: 'binary' }, toHex(content.subarray(0, 64)));
}

export class RecordList {
  #body = h('tbody');
  #table = h('table', { class: 'records', 'aria-label': 'Records' },
    h('thead', {}, h('tr', {}, ['Partition', 'Offset', 'Time', 'Key', 'Value', 'Size'].map((title) => h('th', { scope: 'col', class: title.toLowerCase() }, title)))),
    this.#body);
  #placeholder = h('div');
  #status = h('span', { id: 'record-status' });
  #action = h('span');
  #panel = h('aside', { class: 'card panel', 'aria-label': 'Record', hidden: true });
  #problem = problemBanner();
  /** @type {HTMLTableRowElement | null} */ #openRow = null;
  #opened = new AbortController();

  /** @param {AbortSignal} signal */
  constructor(signal) {
    signal.addEventListener('abort', () => this.#opened.abort());
    this.report = this.#problem.report;
    this.node = h('div', { class: 'stack' }, this.#problem.node, h('div', { class: 'browser' },
      h('section', { class: 'card' }, h('div', { class: 'status' }, this.#status, this.#action), h('div', { class: 'scroller' }, this.#table), this.#placeholder),
      this.#panel));
  }

  clear() {
    fill(this.#body);
    fill(this.#placeholder);
    this.#table.hidden = true;
    this.report(null);
  }

  /** @param {Node} explanation */
  showEmpty(explanation) {
    fill(this.#placeholder, explanation);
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
      const row = h('tr', {},
        h('td', { class: 'partition' }, record.partition),
        h('td', { class: 'offset' }, h('button', { type: 'button', class: 'link', 'data-row': true, 'aria-label': label }, offset(record.offset))),
        h('td', { class: 'time' }, hour ? [h('span', { class: 'day' }, `${day} `), hour] : day),
        h('td', { class: 'key code' }, oneLine(contentOf(record, 'key'), 'none')),
        h('td', { class: 'value code' }, oneLine(contentOf(record, 'value'), 'tombstone')),
        h('td', { class: 'size' }, size(preview.value_bytes)));
      row.addEventListener('click', () => this.#open(row, preview));
      // While a record is open, the keys that move between rows open each.
      row.addEventListener('focusin', () => this.#openRow && this.#open(row, preview));
      return row;
    });
  }

  /**
   * @param {HTMLTableRowElement} row
   * @param {Preview} preview
   */
  #open(row, preview) {
    if (row === this.#openRow) return;
    this.#select(row);
    fill(this.#panel, recordPanel(preview, () => this.#close(), this.#opened.signal));
  }

  #close() {
    const opener = this.#openRow?.querySelector('button');
    opener?.focus({ preventScroll: true });
    this.#select(null);
    fill(this.#panel);
  }

  /** @param {HTMLTableRowElement | null} row */
  #select(row) {
    this.#opened.abort();
    this.#opened = new AbortController();
    this.#openRow?.classList.remove('open');
    row?.classList.add('open');
    this.#openRow = row;
    this.#panel.hidden = row === null;
  }
}
