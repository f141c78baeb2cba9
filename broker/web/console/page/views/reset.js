// Moves a group's offsets exactly as a preview has shown, or not at all.

import { ChangeDialog } from '../lib/action.js';
import { post } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { count, plural } from '../lib/format.js';
import { settlePosition } from '../lib/position.js';
import { field, input } from '../lib/widgets.js';
import { distance, positionHelp, showMoves } from './moves.js';

/** @typedef {import('../lib/types.js').Move} Move */

/** @param {Move} move */
function effect({ from, to }) {
  if (from === -1) return 'first offset';
  const step = BigInt(to) - BigInt(from);
  if (step === 0n) return h('span', { class: 'muted' }, 'no change');
  return step < 0n ? `reads ${count(-step)} again` : h('span', { class: 'caution' }, `skips ${count(step)}`);
}

/** @param {Move[]} moves */
const totalOf = (moves) => `skips ${count(distance(moves, 1n))} and reads ${count(distance(moves, -1n))} again`;

/** @param {import('../lib/types.js').Group} group */
export function askToReset({ name, offsets }) {
  const topics = [...new Set(offsets.map((o) => o.topic))];
  const topic = h('select', { name: 'topic' }, h('option', { value: '' }, 'All of the group'), topics.map((t) => h('option', {}, t)));
  const partition = input({ name: 'partition', type: 'number', min: 0, placeholder: 'All' });
  const to = input({ name: 'to', required: true, value: 'start', autofocus: true });
  let [token, previews] = ['', 0];
  return new ChangeDialog({
    title: 'Reset offsets', about: `Move to ${positionHelp}.`, verb: 'Reset offsets', destroys: true,
    fields: [field('Topic', topic), field('Partition', partition), field('Move to', to)],
    async preview() {
      const [position, own] = [settlePosition(to), ++previews];
      /** @type {import('../lib/types.js').Plan} */
      const plan = await post('plan-seek', {
        group: name, topics: topic.value ? [topic.value] : [], partitions: partition.value ? [partition.valueAsNumber] : [], to: position,
      });
      if (own === previews) token = plan.token;
      return showMoves(plan.moves, position, effect, totalOf(plan.moves));
    },
    async perform() {
      /** @type {Move[]} */
      const moves = await post('seek', { name, token });
      return `Reset ${name} in ${plural(moves.length, 'partition')}: it ${totalOf(moves)}.`;
    },
  });
}
