// A sortable table that draws one page of its rows, so that its cost does not grow with their number.

import { fill, h, refresh } from './dom.js';
import { count } from './format.js';
import { keep, kept } from './place.js';

const pageRows = 50;

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {(row: Row) => import('./dom.js').Child} cell
 * @property {(row: Row) => string | number} [sortBy]
 * @property {string} [style] classes of its cells; "number" also sorts from the largest, and a phone leaves out "extra"
 * @property {string} [hint]
 */

/** @template Row */
export class Table {
  /** @type {Row[]} */ #rows = [];
  /** @type {Column<Row> | undefined} */ #sorted;
  /** @type {Map<string | number, HTMLTableRowElement>} */ #drawn = new Map();
  #direction = 1;
  #page = 0;
  #columns;
  #keyOf;
  #body = h('tbody');
  #table = h('table');
  #placeholder = h('div', {}, h('p', { class: 'loading' }, 'Loading…'));
  #range = h('span');
  #previous = h('button', { type: 'button', onclick: () => this.#turn(-1) }, 'Previous');
  #next = h('button', { type: 'button', onclick: () => this.#turn(1) }, 'Next');
  #pager = h('div', { class: 'pager', hidden: true }, this.#range, this.#previous, this.#next);

  /**
   * @param {string} label
   * @param {(row: Row) => string | number} keyOf
   * @param {Column<Row>[]} columns
   */
  constructor(label, keyOf, columns) {
    this.#columns = columns;
    this.#keyOf = keyOf;
    this.#table.ariaLabel = label;
    const { title, direction = 1 } = kept(`order of ${label}`) ?? {};
    this.#sorted = columns.find((column) => column.title === title);
    this.#direction = direction;
    this.#table.hidden = true;
    fill(this.#table, h('thead', {}, h('tr', {}, columns.map((column) => this.#header(column)))), this.#body);
    this.node = h('div', {}, h('div', { class: 'scroller' }, this.#table), this.#placeholder, this.#pager);
  }

  /**
   * @param {Row[]} rows
   * @param {Node} [whenEmpty]
   */
  show(rows, whenEmpty) {
    this.#rows = rows;
    this.#table.hidden = rows.length === 0;
    refresh(this.#placeholder, rows.length === 0 && whenEmpty);
    this.#draw();
  }

  /** @param {Column<Row>} column */
  #header(column) {
    const header = h('th', { scope: 'col', class: column.style, title: column.hint });
    const mark = () => (header.ariaSort = this.#direction > 0 ? 'ascending' : 'descending');
    if (column === this.#sorted) mark();
    const sort = () => {
      const natural = column.style?.includes('number') ? -1 : 1;
      this.#direction = this.#sorted === column ? -this.#direction : natural;
      this.#sorted = column;
      this.#page = 0;
      for (const other of this.#table.querySelectorAll('th')) other.ariaSort = null;
      mark();
      keep(`order of ${this.#table.ariaLabel}`, { title: column.title, direction: this.#direction });
      this.#draw();
    };
    fill(header, column.sortBy ? h('button', { type: 'button', onclick: sort }, column.title) : column.title);
    return header;
  }

  /** @param {number} pages */
  #turn(pages) {
    this.#page = Math.max(this.#page + pages, 0);
    this.#draw();
  }

  #inOrder() {
    const sortBy = this.#sorted?.sortBy;
    if (!sortBy) return this.#rows;
    return this.#rows.toSorted((a, b) => this.#direction * (Number(sortBy(a) > sortBy(b)) - Number(sortBy(a) < sortBy(b))));
  }

  #draw() {
    const total = this.#rows.length;
    this.#page = Math.min(this.#page, Math.max(Math.ceil(total / pageRows) - 1, 0));
    const first = this.#page * pageRows;
    const rows = this.#inOrder().slice(first, first + pageRows);
    this.#drawRows(rows);
    this.#pager.hidden = total <= pageRows;
    this.#range.textContent = `${count(first + 1)}–${count(first + rows.length)} of ${count(total)}`;
    // A button that is really disabled would drop the focus.
    this.#previous.ariaDisabled = String(first === 0);
    this.#next.ariaDisabled = String(first + pageRows >= total);
  }

  /**
   * Keeps the elements of the rows that stay, so that new figures do not take the focus away.
   * @param {Row[]} rows
   */
  #drawRows(rows) {
    const focused = document.activeElement;
    this.#drawn = new Map(rows.map((row) => {
      const line = this.#drawn.get(this.#keyOf(row)) ?? h('tr');
      refresh(line, this.#columns.map((column) => h('td', { class: column.style }, column.cell(row))));
      return [this.#keyOf(row), line];
    }));
    const lines = [...this.#drawn.values()];
    if (lines.length !== this.#body.rows.length || lines.some((line, i) => line !== this.#body.rows[i])) {
      fill(this.#body, lines);
      if (focused instanceof HTMLElement && this.#body.contains(focused)) focused.focus({ preventScroll: true });
    }
  }
}
