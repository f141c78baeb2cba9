// A form that writes one record.

import { announce, whileBusy } from '../lib/action.js';
import { get, post } from '../lib/api.js';
import { hexToBase64 } from '../lib/bytes.js';
import { fill, h } from '../lib/dom.js';
import { sentence } from '../lib/format.js';
import { keep, kept } from '../lib/place.js';
import { session } from '../lib/session.js';
import { card, field, input, problemBanner, recordHref } from '../lib/widgets.js';

/**
 * @param {'key' | 'value'} part
 * @param {string} text
 * @param {string} encoding
 * @returns {import('../lib/types.js').Pair}
 */
function encode(part, text, encoding) {
  if (encoding !== 'Hex' && encoding !== 'Base64') return { [part]: text };
  return { [`${part}_base64`]: encoding === 'Hex' ? hexToBase64(text) : text.replace(/\s/g, '') };
}

/**
 * A name ends at the first colon or equals sign, unless it is in quotes.
 * @param {string} text
 */
function parseHeaders(text) {
  return text.split('\n').flatMap((line, i) => {
    if (line.trim() === '') return [];
    const [, quoted, bare, value] = /^(?:"([^"]*)"\s*|([^:=]+))[:=](.*)$/.exec(line.trim()) ?? [];
    if (value === undefined) throw new Error(`Line ${i + 1} of the headers is not like "name: value" or "name=value"`);
    return [{ key: quoted ?? bare.trim(), value: value.trim() }];
  });
}

/**
 * The fields that say how to take the text of a key or value.
 * @param {string} topic
 * @param {'key' | 'value'} part
 */
function encodingOf(topic, part) {
  const kinds = ['Text', 'Hex', 'Base64', ...(session.schemas ? ['Schema'] : [])];
  const kind = h('select', { name: `${part}-encoding` }, kinds.map((value) => h('option', { value }, value === 'Schema' ? 'JSON for a schema' : value)));
  const subject = input({ name: `${part}-subject`, value: `${topic}-${part}` });
  const version = input({ name: `${part}-version`, type: 'number', min: 1, placeholder: 'Latest' });
  const message = input({ name: `${part}-message`, placeholder: 'The first' });
  const details = h('div', { class: 'toolbar across' }, field(`Subject of the ${part}`, subject), field('Version', version), field('Protobuf message', message));
  const schema = () => (kind.value === 'Schema' ? { subject: subject.value.trim(), version: Number(version.value), message: message.value.trim() } : undefined);
  return { kind, details, schema, subject, controls: [kind, subject, version, message] };
}

/** @type {import('./topic.js').Tab} */
export function produceTab(topic, _, signal) {
  const key = input({ name: 'key', class: 'code', placeholder: 'None' });
  const value = h('textarea', { name: 'value', class: 'code', rows: 8, spellcheck: 'false' });
  const [keyEncoding, valueEncoding] = [encodingOf(topic, 'key'), encodingOf(topic, 'value')];
  const headers = h('textarea', { name: 'headers', class: 'code', rows: 2, spellcheck: 'false', placeholder: 'name: value' });
  const partition = input({ name: 'partition', type: 'number', min: 0, placeholder: 'By key' });
  const tombstone = h('input', { name: 'tombstone', type: 'checkbox' });
  const problem = problemBanner();
  const outcome = h('div', { class: 'banner good', role: 'status' });
  const button = h('button', { class: 'primary' }, 'Produce');

  const typed = [key, value, ...keyEncoding.controls, ...valueEncoding.controls, headers, partition];
  /** @type {{texts: string[], isTombstone: boolean} | undefined} */
  const draft = kept('draft');
  draft?.texts.forEach((text, i) => (typed[i].value = text));
  tombstone.checked = draft?.isTombstone ?? false;
  showFields();
  // Text in a topic that has a schema would break its consumers. Without an answer, the choice is the user's.
  if (session.schemas && !draft) get('subjects', {}, signal).then(preferSchemas, () => {});

  /** @param {string[]} subjects */
  function preferSchemas(subjects) {
    for (const { kind, subject } of [keyEncoding, valueEncoding]) {
      if (kind.value === 'Text' && subjects.includes(subject.value)) kind.value = 'Schema';
    }
    showFields();
  }

  function showFields() {
    value.disabled = tombstone.checked;
    for (const { details, schema } of [keyEncoding, valueEncoding]) details.hidden = !schema();
  }

  function keepDraft() {
    showFields();
    keep('draft', { texts: typed.map((control) => control.value), isTombstone: tombstone.checked });
  }

  async function send() {
    /** @type {import('../lib/types.js').Preview} */
    const { record } = await post('produce', { topic, schemas: { key: keyEncoding.schema(), value: valueEncoding.schema() }, record: {
      ...(key.value !== '' && encode('key', key.value, keyEncoding.kind.value)),
      ...(tombstone.checked ? { value: null } : encode('value', value.value, valueEncoding.kind.value)),
      ...(partition.value !== '' && { partition: partition.valueAsNumber }),
      headers: parseHeaders(headers.value),
    } });
    return [`Written to partition ${record.partition} at offset ${record.offset}. `, h('a', { href: recordHref(record) }, 'Show it')];
  }

  /** @param {SubmitEvent} event */
  function submit(event) {
    event.preventDefault();
    whileBusy(button, () => {
      fill(outcome);
      problem.report(null);
      return send().then(
        (done) => (button.isConnected ? fill(outcome, done) : announce('good', done)),
        (error) => (button.isConnected ? problem.report(error) : announce('bad', `Produce to ${topic}: ${sentence(error)}`)));
    });
  }

  /** In a field of one line, a browser would take Enter for the button. @param {KeyboardEvent} event */
  function goOnToValue(event) {
    if (event.key !== 'Enter' || event.ctrlKey || event.metaKey || event.target instanceof HTMLTextAreaElement) return;
    if (event.target instanceof HTMLInputElement) event.preventDefault();
    if (event.target === key) value.focus();
  }

  const form = h('form', { class: 'form', onsubmit: submit, oninput: keepDraft, onkeydown: goOnToValue },
    field('Key', key), field('Key is', keyEncoding.kind), keyEncoding.details,
    field('Value', value), h('div', { class: 'stack' }, field('Value is', valueEncoding.kind), h('label', { class: 'check' }, tombstone, 'Tombstone')),
    valueEncoding.details,
    field('Headers', headers, 'One to a line. Put a name in quotes if it holds : or =.'), field('Partition', partition, 'By murmur2, as in Java.'),
    h('div', { class: 'stack across' }, problem.node, outcome,
      h('div', { class: 'actions' }, button, h('small', {}, 'or ', h('kbd', {}, 'Ctrl'), ' ', h('kbd', {}, 'Enter')))));
  return {
    node: card(null, form),
    show(latest) {
      partition.max = String(latest.partitions.length - 1);
    },
  };
}
