// Positions as people type them. A time or an age is turned into an instant here, once, so
// that it means the same to the broker, on a later day, and in the browser of a colleague.

import { time, timeWithZone } from './format.js';

const timePattern = /^(\d{4})-(\d\d?)-(\d\d?)(?:(?:T|\s+)(\d\d?):(\d\d)(?::(\d\d)(?:\.(\d{1,9}))?)?\s*(Z|UTC|[+-]\d\d:?\d\d)?)?$/i;
const agePart = /(\d+(?:\.\d+)?)(ms|[dhms])/g;
/** @type {Record<string, number>} */
const unitMs = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };

/**
 * Returns a time or an age as an instant in UTC, and any other position as it is.
 * @param {string} typed
 */
export function resolvePosition(typed) {
  const text = typed.trim();
  if (text !== '' && text.replace(agePart, '') === '') {
    const ageMs = [...text.matchAll(agePart)].reduce((sum, [, amount, unit]) => sum + Number(amount) * unitMs[unit], 0);
    return new Date(Math.max(Date.now() - ageMs, 0)).toISOString();
  }
  const parts = timePattern.exec(text);
  return parts ? toInstant(parts).toISOString() : text;
}

/** @param {RegExpExecArray} parts of timePattern */
function toInstant([text, year, month, day, hour = '0', minute = '00', second = '00', fraction = '', zone = '']) {
  const two = (/** @type {string} */ digits) => digits.padStart(2, '0');
  const wall = `${year}-${two(month)}-${two(day)}T${two(hour)}:${minute}:${second}.${fraction.padEnd(3, '0').slice(0, 3)}`;
  // A Date takes the 31st of November for the 1st of December, so it has to give back what it was told.
  if (new Date(`${wall}Z`).toJSON() !== `${wall}Z`) throw new Error(`There is no such time as ${text}`);
  const instant = new Date(wall + zone.replace(/^(utc|z)$/i, 'Z').replace(/(\d\d)(\d\d)$/, '$1:$2'));
  if (Number.isNaN(instant.getTime())) throw new Error(`There is no such zone as ${zone}`);
  if (zone === '' && time(instant.getTime()) !== wall.replace('T', ' ')) {
    throw new Error(`The clocks skip ${text} in your zone; give another time, or a zone such as +01:00`);
  }
  return instant;
}

/**
 * Writes an instant in the browser's zone, which it names, and any other position as it is.
 * @param {string} position
 */
export function showPosition(position) {
  return /^\d{4}-.*Z$/.test(position) && Date.parse(position) >= 0 ? timeWithZone(Date.parse(position)).replace('.000', '') : position;
}

/**
 * Resolves what a field holds, and writes back what it was taken for.
 * @param {HTMLInputElement} control
 */
export function settlePosition(control) {
  const position = resolvePosition(control.value);
  control.value = showPosition(position);
  return position;
}
