// A form that writes one record.

import { post } from '../lib/api.js';
import { hexToBase64 } from '../lib/bytes.js';
import { fill, h } from '../lib/dom.js';
import { card, field, input, problemBanner, topicHref } from '../lib/widgets.js';

/**
 * @param {'key' | 'value'} part
 * @param {string} text
 * @param {string} encoding
 * @returns {import('../lib/types.js').Pair}
 */
function encode(part, text, encoding) {
  if (encoding === 'Text') return { [part]: text };
  return { [`${part}_base64`]: encoding === 'Hex' ? hexToBase64(text) : text.replace(/\s/g, '') };
}

/** @param {string} text */
function parseHeaders(text) {
  return text.split('\n').flatMap((line, i) => {
    if (line.trim() === '') return [];
    const colon = line.indexOf(':');
    if (colon < 1) throw new Error(`Line ${i + 1} of the headers is not like "name: value"`);
    return [{ key: line.slice(0, colon).trim(), value: line.slice(colon + 1).trim() }];
  });
}

/** @param {string} name */
function encodings(name) {
  return h('select', { name }, ['Text', 'Hex', 'Base64'].map((encoding) => h('option', {}, encoding)));
}

/** @type {import('./topic.js').Tab} */
export function produceTab(topic) {
  const key = input({ name: 'key', class: 'code', placeholder: 'None' });
  const value = h('textarea', { name: 'value', class: 'code', rows: 8, spellcheck: 'false' });
  const [keyEncoding, valueEncoding] = [encodings('key-encoding'), encodings('value-encoding')];
  const headers = h('textarea', { name: 'headers', class: 'code', rows: 2, spellcheck: 'false', placeholder: 'name: value' });
  const partition = input({ name: 'partition', type: 'number', min: 0, placeholder: 'By key' });
  const tombstone = h('input', { name: 'tombstone', type: 'checkbox' });
  tombstone.addEventListener('change', () => (value.disabled = tombstone.checked));
  const problem = problemBanner();
  const outcome = h('div', { class: 'banner good', role: 'status' });
  let isSending = false;

  async function send() {
    /** @type {import('../lib/types.js').Preview} */
    const { record } = await post('produce', { topic, record: {
      ...(key.value !== '' && encode('key', key.value, keyEncoding.value)),
      ...(tombstone.checked ? { value: null } : encode('value', value.value, valueEncoding.value)),
      ...(partition.value !== '' && { partition: partition.valueAsNumber }),
      headers: parseHeaders(headers.value),
    } });
    fill(outcome, `Written to partition ${record.partition} at offset ${record.offset}. `,
      h('a', { href: topicHref(topic, { partition: String(record.partition), from: String(record.offset) }) }, 'Show it'));
  }

  /** @param {SubmitEvent} event */
  async function submit(event) {
    event.preventDefault();
    if (isSending) return;
    isSending = true;
    fill(outcome);
    problem.report(await send().then(() => null, (error) => error));
    isSending = false;
  }

  const form = h('form', { class: 'form', onsubmit: submit },
    field('Key', key), field('Key is', keyEncoding),
    field('Value', value), h('div', { class: 'stack' }, field('Value is', valueEncoding), h('label', { class: 'check' }, tombstone, 'Tombstone')),
    field('Headers', headers, 'One to a line.'), field('Partition', partition, 'By murmur2, as in Java.'),
    h('div', { class: 'stack across' }, problem.node, outcome,
      h('div', { class: 'actions' }, h('button', { class: 'primary' }, 'Produce'), h('small', {}, 'or ', h('kbd', {}, 'Ctrl'), ' ', h('kbd', {}, 'Enter')))));
  return {
    node: card(null, form),
    show(latest) {
      partition.max = String(latest.partitions.length - 1);
    },
  };
}
