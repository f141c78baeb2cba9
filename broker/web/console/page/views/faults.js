// Failures on demand: the rules that are active, and the brokers of this process.

import { act, changeButton, ChangeDialog } from '../lib/action.js';
import { getFaults, poll, stage } from '../lib/api.js';
import { h, refresh } from '../lib/dom.js';
import { count } from '../lib/format.js';
import { Table } from '../lib/table.js';
import { card, empty, field, heading, input, pill, pollBanner, select } from '../lib/widgets.js';

/** @typedef {import('../lib/types.js').Rule} Rule */
/** @typedef {import('../lib/types.js').Faults['brokers'][number]} Broker */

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

function askForRule() {
  const action = select('action', { error: 'Answer with an error', delay: 'Delay', disconnect: 'Disconnect', lose_reply: 'Lose the reply' });
  const text = (/** @type {string} */ name, value = '') => input({ name, value, placeholder: 'Any' });
  const number = (/** @type {string} */ name, placeholder = 'Any', value = '') => input({ name, value, placeholder, type: 'number', min: 0, step: 'any' });
  const [error, delay, percent] = [text('error', 'NOT_ENOUGH_REPLICAS'), number('delay_ms', '', '1000'), number('percent', '100')];
  const matches = {
    API: text('api', 'Produce'), Topic: text('topic'), Partition: number('partition'), Group: text('group'),
    'Client id': text('client_id'), Broker: number('broker'), Times: number('times', 'Always'),
  };
  const [errorField, delayField] = [field('Error', error), field('Milliseconds', delay)];
  const showEffect = () => ([errorField.hidden, delayField.hidden] = [action.value !== 'error', action.value !== 'delay']);
  action.addEventListener('change', showEffect);
  showEffect();
  new ChangeDialog({
    title: 'Add a fault rule', about: 'It hits the requests that match every field which you fill in. It never hits the console.', verb: 'Add the rule',
    fields: [field('Effect', action), errorField, delayField, field('Chance in %', percent),
      ...Object.entries(matches).map(([label, control]) => field(label, control))],
    async perform() {
      const filled = [...Object.values(matches), ...(action.value === 'error' ? [error] : []), ...(action.value === 'delay' ? [delay] : [])]
        .filter((control) => control.value.trim() !== '')
        .map((control) => [control.name, control.type === 'number' ? control.valueAsNumber : control.value.trim()]);
      const probability = percent.value === '' ? undefined : percent.valueAsNumber / 100;
      return `Added rule ${(await stage('POST', 'faults', { ...Object.fromEntries(filled), action: action.value, probability })).id}.`;
    },
  });
}

function ruleTable() {
  /** @param {Rule} rule */
  const remove = ({ id }) => stage('DELETE', `faults/${id}`).then(() => `Removed rule ${id}.`);
  /** @type {import('../lib/table.js').Column<Rule>[]} */
  const columns = [
    { title: 'Rule', style: 'extra', cell: (r) => r.id },
    { title: 'Effect', style: 'wrap', cell: effect },
    { title: 'Hits', style: 'wrap', cell: conditions },
    { title: 'Chance', style: 'number extra', cell: (r) => `${Number((100 * (r.probability ?? 1)).toPrecision(3))}%` },
    { title: 'Fired', style: 'number extra', cell: (r) => count(r.fired) + (r.times ? ` of ${count(r.times)}` : '') },
    { title: '', style: 'number',
      cell: (r) => changeButton('Remove', (button) => act(button, () => remove(r)), { class: 'link', 'data-row': true, 'aria-label': `Remove rule ${r.id}` }) },
  ];
  return new Table('Fault rules', (r) => r.id, columns);
}

/** @param {Broker} broker */
function brokerButton({ id, running, isolated }) {
  /** @type {(verb: string, done: string) => Promise<string>} */
  const perform = (verb, done) => stage('POST', `brokers/${verb}`, { ids: [id] }).then(() => `Broker ${id} ${done}.`);
  /** @type {(label: string, begin: (button: HTMLElement) => unknown) => HTMLElement | false} */
  const button = (label, begin) => changeButton(label, begin, { class: 'link', 'aria-label': `${label.replace('…', '')} broker ${id}` });
  if (!running) return button('Start', (pressed) => act(pressed, () => perform('restart', 'is running')));
  if (isolated) return button('Reconnect', (pressed) => act(pressed, () => perform('heal', 'is connected again')));
  return button('Stop…', () => {
    const how = select('how', { stop: 'Cleanly', crash: 'As in a crash', isolate: 'Only cut it off from the other nodes' });
    new ChangeDialog({
      title: `Stop broker ${id}`, about: 'Its clients lose their connections. You can start it again from this page.',
      fields: field('How', how), verb: 'Stop the broker', destroys: true,
      perform: () => perform(how.value, how.value === 'isolate' ? 'is isolated' : 'is stopped'),
    });
  });
}

function brokerTable() {
  /** @type {import('../lib/table.js').Column<Broker>[]} */
  const columns = [
    { title: 'Broker', cell: (b) => h('b', {}, b.id) },
    { title: 'Address', style: 'code extra', cell: (b) => b.address },
    { title: 'State', cell: (b) => (b.running && !b.isolated ? pill('plain', 'Running') : pill('bad', b.running ? 'Isolated' : 'Stopped')) },
    { title: '', style: 'number', cell: brokerButton },
  ];
  return new Table('Brokers of this process', (b) => b.id, columns);
}

/** @type {import('../lib/types.js').View} */
export function faultsView(_, signal) {
  const problem = pollBanner();
  const [pretence, tools] = [h('div', { class: 'banner warn' }), h('div', { class: 'actions' })];
  const [rules, brokers] = [ruleTable(), brokerTable()];
  const brokerCard = card('Brokers', brokers.node);

  poll(signal, 1000, async () => {
    const faults = await getFaults(signal);
    refresh(pretence, faults.kafka_version && `Clients are offered only what Kafka ${faults.kafka_version} does.`);
    refresh(tools, faults.enabled && changeButton('Add a rule…', askForRule, { class: 'primary' }));
    rules.show(faults.rules, faults.enabled
      ? empty('No fault rules are active', 'A rule makes chosen requests fail, so that you can see how your program copes:',
        'klamm fault add --api Produce --error NOT_ENOUGH_REPLICAS --times 3')
      : empty('Faults are off', 'To make chosen requests fail in a test, start the broker with them on:', 'klamm serve --faults on'));
    brokers.show(faults.brokers);
    brokerCard.hidden = !faults.enabled;
  }, problem.report);
  return h('div', { class: 'stack' }, heading('Faults', 'Failures on demand, in the brokers of this process', tools),
    problem.node, pretence, card(null, rules.node), brokerCard);
}
