// Moves a group's offsets, after showing where each would go.

import { post } from '../lib/api.js';
import { fill, h, refresh } from '../lib/dom.js';
import { count, offset, plural, withZone } from '../lib/format.js';
import { Table } from '../lib/table.js';
import { field, input, problemBanner } from '../lib/widgets.js';

/** @typedef {import('../lib/types.js').Move} Move */

/** @param {Move} move */
function effect({ from, to }) {
  if (from === -1) return 'first offset';
  const step = BigInt(to) - BigInt(from);
  if (step === 0n) return h('span', { class: 'muted' }, 'no change');
  return step < 0n ? `reads ${count(-step)} again` : h('span', { class: 'caution' }, `skips ${count(step)}`);
}

function moveTable() {
  /** @type {import('../lib/table.js').Column<Move>[]} */
  const columns = [
    { title: 'Topic', style: 'wrap', cell: (m) => m.topic },
    { title: 'Partition', cell: (m) => m.partition },
    { title: 'From', style: 'number', cell: (m) => offset(m.from) },
    { title: 'To', style: 'number', cell: (m) => offset(m.to) },
    { title: 'Effect', cell: effect },
  ];
  return new Table('Planned moves', (m) => `${m.topic} ${m.partition}`, columns);
}

/**
 * @param {string} group
 * @param {() => void} onMoved
 */
export function resetDialog(group, onMoved) {
  const topic = h('select', { name: 'topic' });
  const partition = input({ name: 'partition', type: 'number', min: 0, placeholder: 'All' });
  const to = input({ name: 'to', required: true, value: 'start', autofocus: true });
  const [problem, moves] = [problemBanner(), moveTable()];
  const active = h('div', { class: 'banner warn' });
  const plan = h('div', { class: 'card plan', hidden: true }, moves.node);
  const apply = h('button', { type: 'button', id: 'apply-reset', class: 'danger', disabled: true, onclick: () => seek(false) }, 'Reset offsets');
  /** @type {string[]} */ let topics = [];
  let [isActive, edits] = [false, 0];

  /** Only what has been previewed can be applied. @param {boolean} isShown */
  function showPlan(isShown) {
    plan.hidden = !isShown;
    apply.disabled = !isShown || isActive;
  }

  /** @param {boolean} isPreview */
  async function seek(isPreview) {
    const editsBefore = edits;
    apply.disabled = true;
    try {
      moves.show(await post('seek', {
        group, topics: topic.value ? [topic.value] : [], partitions: partition.value ? [partition.valueAsNumber] : [],
        to: withZone(to.value.trim()), dry_run: isPreview,
      }));
      problem.report(null);
      showPlan(isPreview && edits === editsBefore);
      if (isPreview) return;
      dialog.close();
      onMoved();
    } catch (error) {
      problem.report(error);
      showPlan(false);
    }
  }

  function forgetPlan() {
    edits++;
    showPlan(false);
  }

  function open() {
    fill(topic, h('option', { value: '' }, 'All of the group'), topics.map((name) => h('option', {}, name)));
    problem.report(null);
    forgetPlan();
    dialog.showModal();
  }

  const form = h('form', { class: 'toolbar', oninput: forgetPlan }, field('Topic', topic), field('Partition', partition), field('Move to', to), h('button', {}, 'Preview'));
  form.addEventListener('submit', (event) => {
    event.preventDefault();
    seek(true);
  });
  /** @type {HTMLDialogElement} */
  const dialog = h('dialog', { class: 'large', 'aria-label': 'Reset offsets' }, h('div', { class: 'stack' },
    h('div', {}, h('h2', {}, 'Reset offsets'),
      h('small', {}, 'Move to start, end, an offset, an age such as 15m, or a time such as 2026-03-01 12:00.')),
    active, form, problem.node, plan,
    h('div', { class: 'actions end' }, h('button', { type: 'button', onclick: () => dialog.close() }, 'Cancel'), apply)));
  const button = h('button', { type: 'button', id: 'reset', hidden: true, onclick: open }, 'Reset offsets…');

  /** @param {import('../lib/types.js').Group} latest */
  function show(latest) {
    topics = [...new Set(latest.offsets.map((o) => o.topic))];
    button.hidden = topics.length === 0;
    refresh(active, latest.members.length > 0 && `The group has ${plural(latest.members.length, 'member')}. You can preview a reset now, and apply it once its consumers have stopped.`);
    if (isActive !== latest.members.length > 0) {
      isActive = !isActive;
      showPlan(!plan.hidden);
    }
  }

  return { button, dialog, show };
}
