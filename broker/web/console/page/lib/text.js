// Users' text as elements. Text that runs from right to left is isolated, or it would
// take the punctuation around it along and swap a JSON name with its value.

import { isPrintable, toBytes, toHex, toText } from './bytes.js';
import { h } from './dom.js';
import { indent } from './json.js';

const rightToLeft = /[\u0590-\u08ff\u200f\ufb1d-\ufdff\ufe70-\ufefc\u{10800}-\u{10fff}\u{1e800}-\u{1efff}]/u;
const maxHexBytes = 64;

/** @param {string} text */
export function inWrittenOrder(text) {
  if (!rightToLeft.test(text)) return [text];
  return text.split(/(["=,;\n])/).map((piece) => (rightToLeft.test(piece) ? h('bdi', {}, piece) : piece));
}

/**
 * Indents and colours JSON.
 * @param {string} json
 */
export function jsonText(json) {
  return indent(json).map(({ text, kind }) => (kind ? h('span', { class: `json-${kind}` }, toText(text)) : text));
}

/**
 * @param {import('./bytes.js').Content} content
 * @param {string} whenNull
 */
export function oneLine(content, whenNull) {
  if (content === null || content === '') return h('span', { class: 'absent' }, content === null ? whenNull : 'empty');
  return isPrintable(content) ? inWrittenOrder(toText(content)) : h('span', { class: 'binary' }, toHex(toBytes(content).subarray(0, maxHexBytes)));
}
