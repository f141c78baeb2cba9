// The registry's subjects, and one of them with the difference between two of its versions.

import { get, isMissing, poll } from '../lib/api.js';
import { toText } from '../lib/bytes.js';
import { diffLines } from '../lib/diff.js';
import { fill, h, refresh } from '../lib/dom.js';
import { plural } from '../lib/format.js';
import { indent } from '../lib/json.js';
import { listing } from '../lib/listing.js';
import { inWrittenOrder } from '../lib/text.js';
import { card, empty, field, filterBox, heading, pollBanner } from '../lib/widgets.js';

/** @typedef {import('../lib/types.js').SchemaVersion} Version */

const maxShownLines = 20_000;

/**
 * @param {string} name
 * @param {Record<string, string>} more
 */
const subjectHref = (name, more = {}) => `#/subject?${new URLSearchParams({ name, ...more })}`;

/** @type {import('../lib/types.js').View} */
export function schemasView(params, signal) {
  const box = filterBox('Filter subjects', params, () => list.draw());
  /** @type {import('../lib/table.js').Column<string>[]} */
  const columns = [{ title: 'Subject', style: 'wrap', cell: (name) => h('a', { href: subjectHref(name), 'data-row': true }, name), sortBy: (name) => name }];
  const list = listing({
    label: 'Subjects', route: 'subjects', keyOf: (name) => name, columns, arrange: (names) => names.filter((name) => box.passes(name)),
    whenEmpty: () => (box.node.value ? empty('No subject matches', 'The filter looks for its text anywhere in a name.')
      : empty('No schemas yet', 'A subject appears when a client registers a schema, or you add one with klamm schema add.')),
  }, signal);
  return h('div', { class: 'stack' }, heading('Schemas', 'The subjects in the schema registry', box.node), list.node);
}

/** Avro and JSON Schema are stored on one line. @param {Version} version */
function textOf({ format, text }) {
  return toText(format === 'PROTOBUF' ? text.trimEnd() : indent(text).map((token) => token.text).join(''));
}

/** @param {Version} version */
function referencesOf({ references }) {
  return (references ?? []).map(({ name, subject, version }) => `${name} is ${subject}, version ${version}`).join('\n');
}

/**
 * @param {Version} version
 * @param {Version} older the same, to show no difference
 */
function showSchema(version, older) {
  const whole = (/** @type {Version} */ v) => [textOf(v), referencesOf(v)].filter(Boolean).join('\n\n');
  const lines = diffLines(whole(older), whole(version));
  const tags = /** @type {const} */ ({ ' ': 'span', '+': 'ins', '-': 'del' });
  const changed = (/** @type {string} */ sign) => plural(lines.filter((line) => line.sign === sign).length, 'line');
  const links = (version.references ?? []).map((r) => h('a', { href: subjectHref(r.subject, { version: String(r.version) }) }, r.subject));
  return [
    h('div', { class: 'status' }, h('span', { class: 'list' }, h('span', {}, `${version.format}, id ${version.id}`),
      older !== version && h('span', {}, `${changed('+')} added and ${changed('-')} removed since version ${older.version}`),
      links.length > 0 && 'Refers to', links, lines.length > maxShownLines && `Only the first ${plural(maxShownLines, 'line')} are shown`)),
    h('pre', { class: 'diff', tabindex: 0 }, lines.slice(0, maxShownLines).map(({ sign, text }) => h(tags[sign], {}, inWrittenOrder(text)))),
  ];
}

/**
 * Shows a schema that a record names by its id, on the page of its subject if it still has one.
 * @param {string} id
 * @param {HTMLElement} content
 * @param {AbortSignal} signal
 */
async function showByID(id, content, signal) {
  /** @type {Version} */
  const version = await get('version', { id }, signal);
  if (version.subject) location.replace(subjectHref(version.subject, { version: String(version.version) }));
  else refresh(content, showSchema(version, version));
}

/** @type {import('../lib/types.js').View} */
export function subjectView(params, signal) {
  const [name, id] = [params.get('name') ?? '', params.get('id')];
  const problem = pollBanner();
  const [about, content] = [h('span', { class: 'list' }), card(null)];
  const [shown, compared] = [h('select', { name: 'version' }), h('select', { name: 'against' })];
  const choice = h('div', { class: 'toolbar versions', hidden: true }, field('Version', shown), field('Compared with', compared));
  shown.onchange = () => (location.hash = subjectHref(name, { version: shown.value }));
  compared.onchange = () => (location.hash = subjectHref(name, { version: shown.value, against: compared.value }));
  let drawn = '';

  async function load() {
    /** @type {{versions: number[], compatibility: string}} */
    const { versions, compatibility } = await get('subject', { name }, signal);
    refresh(about, h('span', {}, plural(versions.length, 'version')), compatibility !== '' && h('span', {}, `Compatibility: ${compatibility}`));
    if (drawn === versions.join()) return;
    const version = params.get('version') ?? String(versions.at(-1));
    const against = params.get('against') ?? String(versions.findLast((v) => v < Number(version)) ?? '');
    const [newer, older = newer] = await Promise.all([version, against].filter(Boolean).map((v) => get('version', { name, version: v }, signal)));
    const options = () => versions.toReversed().map((v) => h('option', {}, v));
    fill(shown, options());
    fill(compared, h('option', { value: '' }, 'None'), options());
    [shown.value, compared.value, choice.hidden, drawn] = [version, against, false, versions.join()];
    fill(content, showSchema(newer, older));
  }

  poll(signal, 3000, id ? () => showByID(id, content, signal) : load, (error) => {
    problem.report(error);
    if (!isMissing(error)) return;
    [drawn, choice.hidden] = ['', true];
    for (const part of [about, content]) fill(part);
  });
  return h('div', { class: 'stack' },
    heading([h('a', { class: 'crumb', href: '#/schemas' }, 'Schemas'), id ? `Schema ${id}` : name], about, choice), problem.node, content);
}
