// A table that keeps itself current from one route, in a card with its own place for errors.

import { get, poll } from './api.js';
import { h } from './dom.js';
import { Table } from './table.js';
import { card, pollBanner } from './widgets.js';

/**
 * @template Row
 * @param {object} what
 * @param {string} what.label
 * @param {string} what.route
 * @param {Record<string, string>} [what.query]
 * @param {(row: Row) => string} what.keyOf
 * @param {import('./table.js').Column<Row>[]} what.columns
 * @param {() => Node} what.whenEmpty
 * @param {(rows: Row[]) => Row[]} [what.arrange] filters and orders them
 * @param {boolean} [what.isTitled]
 * @param {AbortSignal} signal
 */
export function listing({ label, route, query, keyOf, columns, whenEmpty, arrange = (rows) => rows, isTitled }, signal) {
  const [problem, table] = [pollBanner(), new Table(label, keyOf, columns)];
  /** @type {Row[] | undefined} */ let rows;
  const draw = () => rows && table.show(arrange(rows), whenEmpty());
  const content = card(isTitled && label, table.node);
  poll(signal, 2000, async () => {
    rows = await get(route, query, signal);
    draw();
  }, (error) => {
    problem.report(error && isTitled ? `${label}: ${error instanceof Error ? error.message : error}` : error);
    content.hidden = !rows;
  });
  return { node: h('div', { class: 'stack' }, problem.node, content), draw };
}
