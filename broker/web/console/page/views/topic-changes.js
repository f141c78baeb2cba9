// The dialogs that create, grow, empty and delete a topic.

import { ChangeDialog } from '../lib/action.js';
import { post } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { count, plural } from '../lib/format.js';
import { settlePosition } from '../lib/position.js';
import { command, field, input, select, shellWord, topicHref } from '../lib/widgets.js';
import { distance, positionHelp, showMoves } from './moves.js';

/** @typedef {import('../lib/types.js').Move} Move */

export function askToCreate() {
  const name = input({ name: 'name', required: true, maxlength: 249 });
  const partitions = input({ name: 'partitions', type: 'number', min: 1, placeholder: 'Default' });
  const replicas = input({ name: 'replicas', type: 'number', min: 1, max: 32767, placeholder: 'Default' });
  const retention = input({ name: 'retention', placeholder: 'Default, or 12h, 7d, unlimited' });
  const cleanup = select('cleanup', { '': 'Default', delete: 'Delete old records', compact: 'Keep the last of each key', 'compact,delete': 'Both' });
  new ChangeDialog({
    title: 'Create a topic', verb: 'Create', next: () => topicHref(name.value.trim()),
    fields: [field('Name', name), field('Partitions', partitions), field('Replicas', replicas), field('Retention', retention), field('Cleanup', cleanup)],
    async perform() {
      const settings = Object.entries({ 'retention.ms': retention.value.trim(), 'cleanup.policy': cleanup.value }).filter(([, value]) => value);
      const made = await post('create-topic', {
        name: name.value.trim(), partitions: Number(partitions.value), replicas: Number(replicas.value), settings: Object.fromEntries(settings),
      });
      return `Created ${made.name}, with ${plural(made.partitions, 'partition')} and ${plural(made.replicas, 'replica')}.`;
    },
  });
}

/** @param {import('../lib/types.js').Growth} growth */
function describeGrowth({ topic, from, to, partitioner, keys, moved_keys: moved, moved_share: share, sampled }) {
  const kind = sampled ? 'sampled' : 'stored';
  if (keys === 0) return h('div', { class: 'banner good' }, `No ${kind} record has a key, so none loses its order.`);
  return h('div', { class: `banner ${moved > 0 ? 'warn' : 'good'}` },
    `Going from ${from} to ${to} partitions moves ${Math.round(100 * share)}% of the keys: ${count(moved)} of ${count(keys)} ${kind}, under ${partitioner}. `,
    moved > 0 && 'A moved key’s new records can be read before its old ones. A copy keeps their order:',
    moved > 0 && h('div', {}, command(`klamm topic copy ${shellWord(topic)} NEW --partitions ${to}`)));
}

/** @param {import('../lib/types.js').Topic} topic */
export function askToGrow({ name, partitions: { length } }) {
  const partitions = input({ name: 'partitions', type: 'number', required: true, min: length + 1, value: 2 * length });
  const request = () => ({ name, partitions: partitions.valueAsNumber });
  new ChangeDialog({
    title: `Add partitions to ${name}`, about: `It has ${plural(length, 'partition')}, and can never have fewer again.`,
    verb: 'Add partitions', destroys: true, fields: field('Total', partitions),
    preview: async () => describeGrowth(await post('plan-growth', request())),
    perform: async () => `${name} now has ${plural((await post('grow-topic', request())).partitions, 'partition')}.`,
  });
}

/** @param {string} name */
export function askToEmpty(name) {
  const until = input({ name: 'until', required: true, value: 'end' });
  const partition = input({ name: 'partition', type: 'number', min: 0, placeholder: 'All' });
  let [token, previews] = ['', 0];
  new ChangeDialog({
    title: `Empty ${name}`, about: `Delete the records before ${positionHelp}. The topic and its settings stay.`,
    verb: 'Delete records', destroys: true, fields: [field('Delete up to', until), field('Partition', partition)],
    async preview() {
      const [position, own] = [settlePosition(until), ++previews];
      /** @type {import('../lib/types.js').Plan} */
      const plan = await post('plan-trim', { name, until: position, partitions: partition.value ? [partition.valueAsNumber] : [] });
      if (own === previews) token = plan.token;
      return showMoves(plan.moves, position, (move) => `deletes ${count(distance([move], 1n))}`,
        `deletes the records at ${plural(distance(plan.moves, 1n), 'offset')}`);
    },
    perform: async () => `Deleted the records at ${plural(distance(await post('trim-topic', { name, token }), 1n), 'offset')} of ${name}.`,
  });
}

/** @param {string} name */
export function askToDelete(name) {
  new ChangeDialog({
    title: `Delete ${name}`, about: 'All of its records go with it, and so do the offsets that groups have in it. This cannot be undone.',
    verb: 'Delete the topic', destroys: true, typedName: name,
    perform: () => post('delete-topic', { name }).then(() => `Deleted the topic ${name}.`),
    next: () => '#/topics',
  });
}
