// Offsets that are about to move: a group's, or the start of a topic's partitions.

import { h } from '../lib/dom.js';
import { count, offset } from '../lib/format.js';
import { showPosition } from '../lib/position.js';
import { Table } from '../lib/table.js';
import { card } from '../lib/widgets.js';

/** @typedef {import('../lib/types.js').Move} Move */

export const positionHelp = 'start, end, an offset, an age such as 15m, or a time such as 2026-03-01 12:00';

/**
 * Counts the offsets that moves go forwards, or back.
 * @param {Move[]} moves
 * @param {1n | -1n} direction
 */
export function distance(moves, direction) {
  return moves.filter((m) => m.from !== -1)
    .map((m) => direction * (BigInt(m.to) - BigInt(m.from)))
    .reduce((sum, step) => (step > 0n ? sum + step : sum), 0n);
}

/**
 * @param {Move[]} moves
 * @param {string} position that they were planned for
 * @param {(move: Move) => import('../lib/dom.js').Child} effect
 * @param {string} total effect of them all, which need not fit the dialog
 */
export function showMoves(moves, position, effect, total) {
  /** @type {import('../lib/table.js').Column<Move>[]} */
  const columns = [
    { title: 'Topic', style: moves.every((m) => m.topic === moves[0].topic) ? 'wrap extra' : 'wrap', cell: (m) => m.topic },
    { title: 'Partition', cell: (m) => m.partition },
    { title: 'From', style: 'number', cell: (m) => offset(m.from) },
    { title: 'To', style: 'number', cell: (m) => offset(m.to) },
    { title: 'Effect', cell: effect },
  ];
  const table = new Table('Planned moves', (m) => `${m.topic} ${m.partition}`, columns);
  table.show(moves);
  const isReplaced = /^\d+$/.test(position) && moves.some((m) => BigInt(m.to) !== BigInt(position));
  return [
    isReplaced && h('div', { class: 'banner warn' }, `Not every partition holds offset ${showPosition(position)}. Where it is missing, the nearest is taken.`),
    card(null, table.node),
    moves.length > 1 && h('p', {}, `In all ${count(moves.length)} partitions, this ${total}.`),
  ];
}
