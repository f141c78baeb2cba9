// Figures and times for people.

/** @typedef {import('./types.js').Int} Int */

export const unknown = '–';

const grouped = new Intl.NumberFormat('en');
const compact = new Intl.NumberFormat('en', { notation: 'compact', maximumSignificantDigits: 3 });

/** @param {Int | bigint} value */
export function count(value) {
  return value === -1 ? unknown : grouped.format(BigInt(value));
}

/**
 * Offsets have no separators, so that they can be copied into a command.
 * @param {Int} value
 */
export function offset(value) {
  return value === -1 ? unknown : String(value);
}

/** @param {number} value */
export function roughly(value) {
  return value < 10 ? String(Math.round(value * 10) / 10) : compact.format(Math.round(value));
}

/** @param {Int} value */
export function size(value) {
  if (value === -1) return unknown;
  const units = ['B', 'kB', 'MB', 'GB', 'TB', 'PB'];
  let [amount, unit] = [Number(value), 0];
  for (; amount >= 999.5 && unit < units.length - 1; unit++) amount /= 1000;
  return `${unit === 0 ? Math.round(amount) : Number(amount.toPrecision(3))} ${units[unit]}`;
}

/**
 * @param {Int | bigint} amount
 * @param {string} noun
 */
export function plural(amount, noun) {
  return `${count(amount)} ${noun}${Number(amount) === 1 ? '' : 's'}`;
}

/**
 * Local time, in a form that the position fields take.
 * @param {Int} ms
 */
export function time(ms) {
  const local = new Date(Number(ms) - new Date(Number(ms)).getTimezoneOffset() * 60_000);
  if (ms === -1 || Number.isNaN(local.getTime())) return offset(ms);
  return local.toISOString().replace('T', ' ').slice(0, -1);
}

/** @param {Int} ms */
export function timeWithZone(ms) {
  const east = -new Date(Number(ms)).getTimezoneOffset();
  if (ms === -1 || Number.isNaN(east)) return offset(ms);
  return `${time(ms)} ${east < 0 ? '-' : '+'}${new Date(Math.abs(east) * 60_000).toISOString().slice(11, 16)}`;
}

/** @param {number} ms */
export function clock(ms) {
  return time(ms).slice(11, 19);
}

/**
 * Writes ascending numbers as "0–3, 7".
 * @param {number[]} numbers
 */
export function ranges(numbers) {
  /** @type {number[][]} */
  const runs = [];
  for (const n of numbers) {
    const last = runs.at(-1);
    if (last?.[1] === n - 1) last[1] = n;
    else runs.push([n, n]);
  }
  return runs.map(([first, last]) => (first === last ? first : `${first}–${last}`)).join(', ');
}

/**
 * Turns an error, which the broker words as Go does, into a sentence.
 * @param {unknown} error
 */
export function sentence(error) {
  const text = error instanceof Error ? error.message : String(error);
  return text.charAt(0).toUpperCase() + text.slice(1) + (/[.?]$/.test(text) ? '' : '.');
}
