// The fault rules that are active.

import { getFaults, poll, removeFault } from '../lib/api.js';
import { h, refresh } from '../lib/dom.js';
import { count } from '../lib/format.js';
import { Table } from '../lib/table.js';
import { card, empty, heading, pill, problemBanner } from '../lib/widgets.js';

/** @typedef {import('../lib/types.js').Rule} Rule */

/** @param {Rule} rule */
function effect(rule) {
  switch (rule.action) {
    case 'error': return [pill('bad', 'Error'), ' ', h('code', {}, rule.error)];
    case 'delay': return [pill('warn', 'Delay'), ` ${count(rule.delay_ms ?? 0)} ms`];
    case 'disconnect': return pill('bad', 'Disconnect');
    case 'lose_reply': return pill('bad', 'Lose the reply');
    default: return pill('plain', rule.action);
  }
}

/** @param {Rule} rule */
function conditions({ api, topic, partition, group, client_id: client, broker }) {
  const set = Object.entries({ API: api, topic, partition, group, client, broker }).filter(([, value]) => value !== undefined);
  return set.length > 0 ? set.map(([name, value]) => h('span', { class: 'chip' }, h('span', { class: 'muted' }, `${name} `), value)) : 'Every request';
}

/** @type {import('../lib/types.js').View} */
export function faultsView(_, signal) {
  const problem = problemBanner();
  const staged = h('div', { class: 'banner warn' });
  /** @param {Rule} rule */
  const remove = (rule) => removeFault(rule.id).then(load).catch(problem.report);
  /** @type {import('../lib/table.js').Column<Rule>[]} */
  const columns = [
    { title: 'Rule', cell: (r) => r.id },
    { title: 'Effect', cell: effect },
    { title: 'Hits', style: 'wrap', cell: conditions },
    { title: 'Chance', style: 'number', cell: (r) => `${Number((100 * (r.probability ?? 1)).toPrecision(3))}%` },
    { title: 'Fired', style: 'number', cell: (r) => count(r.fired) + (r.times ? ` of ${count(r.times)}` : '') },
    { title: 'Action', style: 'number',
      cell: (r) => h('button', { type: 'button', class: 'link', 'data-row': true, 'aria-label': `Remove rule ${r.id}`, onclick: () => remove(r) }, 'Remove') },
  ];
  const table = new Table('Fault rules', (r) => r.id, columns);

  async function load() {
    const { enabled, rules, kafka_version: version, brokers } = await getFaults(signal);
    const notes = brokers.filter((b) => !b.running || b.isolated).map((b) => `Broker ${b.id} is ${b.running ? 'isolated' : 'stopped'}.`);
    if (version) notes.push(`Clients are offered only what Kafka ${version} does.`);
    refresh(staged, notes.length > 0 && notes.join(' '));
    table.show(rules, enabled
      ? empty('No fault rules are active', 'A rule makes chosen requests fail, so that you can see how your program copes:',
        'klamm fault add --api Produce --error NOT_ENOUGH_REPLICAS --times 3')
      : empty('Faults are off', 'To make chosen requests fail in a test, start the broker with them on:', 'klamm serve --faults on'));
  }

  poll(signal, 1000, load, problem.report);
  return h('div', { class: 'stack' }, heading('Faults', 'Failures on demand, in the brokers of this process'), problem.node, staged, card(null, table.node));
}
