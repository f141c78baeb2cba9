// One record in full, as JSON, text or hex.

import { get } from '../lib/api.js';
import { contentOf, hexDump, toBytes, toHex, toText } from '../lib/bytes.js';
import { fill, h } from '../lib/dom.js';
import { size, time } from '../lib/format.js';
import { indent, isJSON } from '../lib/json.js';
import { problemBanner } from '../lib/widgets.js';

/** @typedef {NonNullable<import('../lib/bytes.js').Content>} Content */
/** @typedef {import('../lib/types.js').KafkaRecord} KafkaRecord */

/** More than this makes a page slow, and is left to the download. */
const maxShownBytes = 64_000;
const maxShownHeaders = 200;
const maxHeaderLetters = 1000;

/** @type {Record<string, (content: Content) => import('../lib/dom.js').Child>} */
const forms = {
  JSON: (content) => indent(String(content)).map(({ text, kind }) => (kind ? h('span', { class: `json-${kind}` }, toText(text)) : text)),
  Text: (content) => toText(content.slice(0, maxShownBytes)),
  Hex: (content) => hexDump(toBytes(content).subarray(0, maxShownBytes)),
};

/**
 * @param {Uint8Array<ArrayBuffer>} bytes
 * @param {string} fileName
 */
function download(bytes, fileName) {
  const url = URL.createObjectURL(new Blob([bytes], { type: 'application/octet-stream' }));
  h('a', { href: url, download: fileName }).click();
  setTimeout(() => URL.revokeObjectURL(url), 10_000);
}

/**
 * @param {KafkaRecord} record
 * @param {'key' | 'value'} part
 */
function viewer(record, part) {
  const title = part === 'key' ? 'Key' : 'Value';
  const content = contentOf(record, part);
  if (content === null) {
    return h('section', {}, h('h3', {}, title), h('p', { class: 'absent' }, part === 'key' ? 'None' : 'None: this is a tombstone'));
  }
  const bytes = toBytes(content);
  const isText = typeof content === 'string';
  const isCut = bytes.length > maxShownBytes;
  const offered = isText && !isCut && isJSON(content) ? ['JSON', 'Text', 'Hex'] : ['Text', 'Hex'];
  const shown = h('pre', { id: `record-${part}`, tabindex: 0, 'aria-label': title });
  const buttons = offered.map((form) => h('button', { type: 'button', onclick: () => choose(form) }, form));

  /** @param {string} form */
  function choose(form) {
    for (const button of buttons) button.ariaPressed = String(button.textContent === form);
    shown.className = form.toLowerCase();
    fill(shown, forms[form](/** @type {Content} */ (content)));
  }

  choose(isText && !/[\0-\x08]/.test(content) ? offered[0] : 'Hex');
  const save = () => download(bytes, `${record.topic}-${record.partition}-${record.offset}.${part}`);
  return h('section', {},
    h('div', { class: 'spread' }, h('h3', {}, title, h('small', {}, size(bytes.length))),
      h('button', { type: 'button', class: 'quiet', onclick: save, 'aria-label': `Download the ${part}` }, 'Download'),
      h('div', { class: 'segments', role: 'group', 'aria-label': `Show the ${part} as` }, buttons)),
    shown,
    isCut && h('small', {}, `This is the first ${size(maxShownBytes)}. The download has all of it.`));
}

/** @param {import('../lib/bytes.js').Content} content */
function headerText(content) {
  if (content === null) return h('span', { class: 'absent' }, 'none');
  const start = content.slice(0, maxHeaderLetters);
  return (typeof start === 'string' ? toText(start) : toHex(start)) + (content.length > maxHeaderLetters ? '…' : '');
}

/** @param {KafkaRecord} record */
function describe(record) {
  const headers = record.headers.slice(0, maxShownHeaders);
  return [
    viewer(record, 'key'),
    viewer(record, 'value'),
    headers.length > 0 && h('section', {},
      h('h3', {}, 'Headers', headers.length < record.headers.length && h('small', {}, `the first ${headers.length} of ${record.headers.length}`)),
      h('dl', { class: 'facts code' }, headers.flatMap((header) => [
        h('dt', {}, headerText(contentOf(header, 'key'))), h('dd', {}, headerText(contentOf(header, 'value')))]))),
  ];
}

/**
 * @param {import('../lib/types.js').Preview} preview
 * @param {() => void} close
 * @param {AbortSignal} signal
 */
export function recordPanel({ record, whole }, close, signal) {
  const problem = problemBanner();
  const body = h('div', { class: 'stack' }, whole && describe(record));
  if (!whole) {
    get('record', { topic: record.topic, partition: String(record.partition), offset: String(record.offset) }, signal)
      .then((found) => fill(body, describe(found)), problem.report);
  }
  return [
    h('div', { class: 'spread' },
      h('div', {}, h('h2', {}, `Partition ${record.partition}, offset ${record.offset}`), h('small', {}, time(record.timestamp))),
      h('button', { type: 'button', class: 'quiet', 'data-key': 'Escape', onclick: close }, 'Close')),
    problem.node, body,
  ];
}
