// The settings of a topic, a group, a broker or all brokers, in human units.

import { changeButton, ChangeDialog } from '../lib/action.js';
import { post } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { listing } from '../lib/listing.js';
import { empty, field, filterBox, heading, input, pill } from '../lib/widgets.js';

/** @typedef {import('../lib/types.js').SettingRow} Row */
/** @typedef {{kind: 'topic' | 'group' | 'broker' | 'cluster', name: string}} Owner */
/** @typedef {{name: string, from: string | null, to: string | null}} Change */

/** What people come to look for. @type {Record<string, string>} */
const chief = {
  'retention.ms': 'How long records are kept',
  'retention.bytes': 'How much each partition keeps',
  'cleanup.policy': 'Delete old records, or compact to the last of each key',
  'min.insync.replicas': 'Replicas that must have a write with acks=all',
  'max.message.bytes': 'The largest batch',
};
/** A change of one of these may have the broker delete records at once. */
const deleting = /retention|cleanup\.policy|compaction\.lag/;

/** @param {Row} row */
function rank({ name, own }) {
  const names = Object.keys(chief);
  return names.includes(name) ? names.indexOf(name) : names.length + Number(!own);
}

/** @param {Change[]} changes */
function describe(changes) {
  return changes.map(({ name, from, to }) => `${name} from ${from || 'nothing'} to ${to === null ? 'what it inherits' : to || 'nothing'}`).join(', ');
}

/**
 * @param {Owner} owner
 * @param {Row} [row] none for a setting that is not listed
 */
function askToEdit(owner, row) {
  const name = input({ name: 'setting', class: 'code', required: true, value: row?.name });
  const value = input({ name: 'value', class: 'code', value: row?.human, type: row?.sensitive ? 'password' : 'text' });
  const inherits = h('input', { type: 'checkbox', name: 'inherit' });
  inherits.onchange = () => (value.disabled = inherits.checked);
  const request = () => ({ ...owner, ...(inherits.checked ? { unset: [name.value] } : { set: { [name.value.trim()]: value.value.trim() } }) });
  new ChangeDialog({
    title: row ? `Change ${row.name}` : 'Change a setting', verb: 'Change it', destroys: !row || deleting.test(row.name),
    about: 'Write a time as 90s, 12h or 7d, a size as 500MB or 2GiB, and no limit as unlimited.',
    fields: [!row && field('Setting', name), field('Value', value), row?.own && h('label', { class: 'check' }, inherits, 'Use the default')],
    async preview() {
      /** @type {Change[]} */
      const planned = await post('plan-settings', request());
      if (planned.length === 0) return h('div', { class: 'banner plain' }, 'This changes no value.');
      if (!row?.sensitive && planned.every(({ from, to }) => from === to)) {
        return h('div', { class: 'banner plain' }, 'The value stays as it is, but no longer follows the default.');
      }
      const changes = describe(planned);
      return h('div', { class: `banner ${deleting.test(name.value) ? 'warn' : 'plain'}` }, `This changes ${changes}. `,
        deleting.test(name.value) && 'Records that the new value does not keep may be deleted at once, and for good.');
    },
    perform: async () => `Changed ${describe(await post('settings', request())) || 'no value'}.`,
  });
}

/**
 * @param {Owner} owner
 * @param {URLSearchParams} params
 * @param {AbortSignal} signal
 */
function settingsOf(owner, params, signal) {
  /** @type {import('../lib/table.js').Column<Row>[]} */
  const columns = [
    { title: 'Setting', style: 'wrap', sortBy: (s) => s.name, cell: (s) => [h('code', {}, s.name.split(/(?<=\.)/).flatMap((word) => [word, h('wbr')])), Object.hasOwn(chief, s.name) && h('div', {}, h('small', {}, chief[s.name]))] },
    { title: 'Value', style: 'code wrap',
      cell: (s) => (s.sensitive ? h('span', { class: 'absent' }, 'hidden') : [h('span', { class: s.own && 'own' }, s.human), s.human !== s.value && h('span', { class: 'muted extra' }, ` (${s.value})`)]) },
    { title: 'Source', style: 'extra', cell: (s) => (s.own ? pill('plain', 'Set here') : h('span', { class: 'muted' }, s.source)) },
    { title: '', style: 'number', cell: (s) => !s.read_only && changeButton('Change…', () => askToEdit(owner, s), { class: 'link', 'data-row': true, 'aria-label': `Change ${s.name}` }) },
  ];
  const box = filterBox('Filter settings', params, () => list.draw());
  const list = listing({
    label: 'Settings', route: 'settings', query: owner, keyOf: (s) => s.name, columns,
    arrange: (rows) => rows.filter((s) => box.passes(s.name)).sort((a, b) => rank(a) - rank(b)),
    whenEmpty: () => empty('No settings to show', box.node.value ? 'No name holds that text.' : 'None has been set here.'),
  }, signal);
  return h('div', { class: 'stack' },
    h('div', { class: 'actions' }, box.node, owner.kind === 'cluster' && changeButton('Set one…', () => askToEdit(owner))), list.node);
}

/** @type {import('./topic.js').Tab} */
export function settingsTab(name, params, signal) {
  return { node: settingsOf({ kind: 'topic', name }, params, signal) };
}

/** @type {import('../lib/types.js').View} */
export function settingsView(params, signal) {
  const [group, broker] = [params.get('group'), params.get('broker')];
  /** @type {Owner} */
  const owner = group === null ? { kind: broker === null ? 'cluster' : 'broker', name: broker ?? '' } : { kind: 'group', name: group };
  const crumb = group === null ? h('a', { class: 'crumb', href: '#/cluster' }, 'Cluster') : h('a', { class: 'crumb', href: '#/groups' }, 'Groups');
  const title = group ?? (broker === null ? 'All brokers' : `Broker ${broker}`);
  return h('div', { class: 'stack' }, heading([crumb, title], 'Settings'), settingsOf(owner, params, signal));
}
