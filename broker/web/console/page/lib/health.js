// Shows the health that the broker has judged. Nothing is judged here, and what is not known is never green.

import { count } from './format.js';
import { pill } from './widgets.js';

/** @typedef {import('./widgets.js').Tone} Tone */

/** The states of a partition, the worst first. */
export const states = ['offline', 'no answer', 'refuses writes', 'stalled', 'unknown', 'under-replicated', 'moving', 'ok'];

/** @type {Record<string, Tone>} */
const tones = {
  ok: 'good', up: 'good', moving: 'plain', notice: 'plain',
  unknown: 'warn', warning: 'warn', stopping: 'warn', 'under-replicated': 'warn',
};

/**
 * @param {string} word a severity, or the state of a partition or a broker
 * @returns {Tone}
 */
export function toneOf(word) {
  return tones[word] ?? 'bad';
}

/** @param {string} word as for toneOf */
export function statePill(word) {
  return pill(toneOf(word), word === 'ok' ? 'In sync' : word[0].toUpperCase() + word.slice(1));
}

/**
 * @param {string} state the worst of some partitions
 * @param {number} affected how many are in it
 */
export function partitionsPill(state, affected) {
  return state === 'ok' ? statePill(state) : pill(toneOf(state), `${count(affected)} ${state}`);
}

/** @param {{lag: import('./types.js').Int, known_lag: import('./types.js').Int}} group */
export function lagText({ lag, known_lag: known }) {
  if (lag !== -1) return count(lag);
  return known === 0 ? 'unknown' : `at least ${count(known)}`;
}
