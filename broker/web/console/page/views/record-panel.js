// One record in full, as JSON, text or hex.

import { changeButton, ChangeDialog } from '../lib/action.js';
import { get, post } from '../lib/api.js';
import { contentOf, hexDump, isPrintable, toBytes, toText } from '../lib/bytes.js';
import { fill, h } from '../lib/dom.js';
import { sentence, size, timeWithZone } from '../lib/format.js';
import { isJSON } from '../lib/json.js';
import { inWrittenOrder, jsonText, oneLine } from '../lib/text.js';
import { field, input, problemBanner, recordHref } from '../lib/widgets.js';

/** @typedef {import('../lib/bytes.js').Content} Content */
/** @typedef {import('../lib/types.js').KafkaRecord} KafkaRecord */
/** @typedef {import('../lib/types.js').Preview} Preview */
/** @typedef {{topic: string, partition: string, offset: string}} Address */

/** More than this makes a page slow, and is left to the download. */
const maxShownBytes = 64_000;
const headersAtOnce = 200;
const maxHeaderLetters = 100;
/** The headers in which Kafka Connect, Kafka Streams and Spring name the topic that a dead letter came from. */
const originHeaders = ['__connect.errors.topic', '__streams.errors.topic', 'kafka_dlt-original-topic'];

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
 * Returns the ways to show some content, the most fitting first.
 * @param {NonNullable<Content>} content
 * @param {string} decodedJSON empty if there is none
 * @returns {Record<string, () => import('../lib/dom.js').Child>}
 */
function formsOf(content, decodedJSON) {
  const Text = () => inWrittenOrder(toText(content.slice(0, maxShownBytes)));
  const Hex = () => hexDump(toBytes(content).subarray(0, maxShownBytes));
  if (decodedJSON) return { JSON: () => jsonText(decodedJSON.slice(0, maxShownBytes)), Hex };
  if (!isPrintable(content)) return { Hex, Text };
  return content.length <= maxShownBytes && isJSON(content) ? { JSON: () => jsonText(content), Text, Hex } : { Text, Hex };
}

/**
 * @param {string} part such as "key" or "header-3"
 * @param {NonNullable<Content>} content
 * @param {KafkaRecord} record
 * @param {import('../lib/types.js').Decoded} [decoded]
 */
function viewer(part, content, record, decoded) {
  const bytes = toBytes(content);
  const forms = formsOf(content, decoded?.json ?? '');
  const shown = h('pre', { id: `record-${part}`, tabindex: 0, 'aria-label': part });
  const buttons = Object.keys(forms).map((form) => h('button', { type: 'button', onclick: () => choose(form) }, form));

  /** @param {string} form */
  function choose(form) {
    for (const button of buttons) button.ariaPressed = String(button.textContent === form);
    shown.className = form.toLowerCase();
    fill(shown, forms[form]());
  }

  choose(Object.keys(forms)[0]);
  const save = () => download(bytes, `${record.topic}-${record.partition}-${record.offset}.${part}`);
  return h('section', {},
    h('div', { class: 'spread' }, h('h3', {}, { key: 'Key', value: 'Value' }[part], h('small', {}, size(bytes.length))),
      h('button', { type: 'button', class: 'quiet', onclick: save, 'aria-label': `Download the ${part}` }, 'Download'),
      h('div', { class: 'segments', role: 'group', 'aria-label': `Show the ${part} as` }, buttons)),
    shown, decoded && schemaLine(decoded),
    Math.max(bytes.length, decoded?.json.length ?? 0) > maxShownBytes && h('small', {}, `This is the first ${size(maxShownBytes)}. The download has all of it.`));
}

/** @param {import('../lib/types.js').Decoded} decoded */
function schemaLine({ id, format, name, problem }) {
  if (problem) return h('small', { class: 'schema caution' }, sentence(`This looks as if it had a schema, but is not decoded: ${problem}`));
  return h('small', { class: 'schema' }, `${format} ${name}`, id > 0 && ', ', id > 0 && h('a', { href: `#/subject?id=${id}` }, `schema ${id}`));
}

/**
 * A long or binary value opens into a viewer of its own.
 * @param {KafkaRecord} record
 * @param {number} index
 */
function headerRow(record, index) {
  const [name, value] = [contentOf(record.headers[index], 'key'), contentOf(record.headers[index], 'value')];
  const cell = h('dd', {}, oneLine(value?.slice(0, maxHeaderLetters) ?? null, 'none'));
  if (value !== null && (value.length > maxHeaderLetters || !isPrintable(value))) {
    const open = () => {
      cell.classList.add('whole');
      fill(cell, viewer(`header-${index}`, value, record));
    };
    cell.append(' ', h('button', { type: 'button', class: 'link', onclick: open }, `${isPrintable(value) ? 'Show all' : 'Binary,'} ${size(toBytes(value).length)}`));
  }
  return [h('dt', {}, oneLine(name, '')), cell];
}

/** @param {KafkaRecord} record */
function headerList(record) {
  const list = h('dl', { class: 'facts code' });
  const more = h('button', { type: 'button', class: 'link', onclick: showMore }, 'More headers');
  function showMore() {
    const first = list.children.length / 2;
    list.append(...record.headers.slice(first, first + headersAtOnce).flatMap((_, i) => headerRow(record, first + i)));
    more.hidden = first + headersAtOnce >= record.headers.length;
  }
  showMore();
  return h('section', {}, h('h3', {}, 'Headers'), list, more);
}

/** @param {KafkaRecord} record */
function askToResend({ topic, partition, offset, headers }) {
  const origin = headers.find((header) => originHeaders.includes(header.key ?? ''))?.value;
  const to = input({ name: 'to', required: true, value: origin ?? topic });
  new ChangeDialog({
    title: 'Send the record again', verb: 'Send', fields: field('To the topic', to),
    about: 'Its key, value and headers are copied as they are, and stamped with the present time. The original stays.',
    async perform() {
      /** @type {Preview} */
      const { record } = await post('resend', { topic, partition: String(partition), offset: String(offset), to: to.value.trim() });
      return [`Written to partition ${record.partition} of ${record.topic} at offset ${record.offset}. `, h('a', { href: recordHref(record) }, 'Show it')];
    },
  });
}

/** @param {Preview} whole */
function describe({ record, ...decoded }) {
  const parts = /** @type {const} */ ([['key', 'Key', 'None'], ['value', 'Value', 'None: this is a tombstone']]).map(([part, title, absence]) => {
    const content = contentOf(record, part);
    return content === null ? h('section', {}, h('h3', {}, title), h('p', { class: 'absent' }, absence)) : viewer(part, content, record, decoded[part]);
  });
  return [...parts, record.headers.length > 0 && headerList(record)];
}

/**
 * @param {Address} address
 * @param {Preview | undefined} preview
 * @param {() => void} close
 * @param {AbortSignal} signal
 */
export function recordPanel(address, preview, close, signal) {
  const problem = problemBanner();
  const [when, tools, body] = [h('small'), h('span'), h('div', { class: 'stack' }, h('p', { class: 'loading' }, 'Loading…'))];
  /** @param {Preview} whole */
  function show(whole) {
    fill(when, timeWithZone(whole.record.timestamp));
    fill(tools, changeButton('Send again…', () => askToResend(whole.record), { class: 'quiet' }));
    fill(body, describe(whole));
  }
  /** @param {unknown} error */
  function fail(error) {
    fill(body);
    problem.report(error);
  }

  if (preview?.whole) show(preview);
  else get('record', address, signal).then(show, fail);
  return [
    h('div', { class: 'spread' },
      h('div', {}, h('h2', {}, `Partition ${address.partition}, offset ${address.offset}`), when), tools,
      h('button', { type: 'button', class: 'quiet', 'data-key': 'Escape', onclick: close }, 'Close')),
    problem.node, body,
  ];
}
