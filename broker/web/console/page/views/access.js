// Who may do what: users, ACLs and quotas.

import { changeButton, ChangeDialog } from '../lib/action.js';
import { post } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { plural } from '../lib/format.js';
import { listing } from '../lib/listing.js';
import { empty, field, filterBox, heading, input, pill, select, tabBar } from '../lib/widgets.js';

/** @typedef {import('../lib/types.js').ACL} ACL */
/** @typedef {import('../lib/types.js').Quota} Quota */
/** @typedef {(passes: (...texts: string[]) => boolean, signal: AbortSignal) => ReturnType<typeof listing>} Part */

const asLink = { class: 'link' };

/**
 * @param {string} title
 * @param {string} about
 * @param {() => Promise<string>} perform
 */
function askToRemove(title, about, perform) {
  new ChangeDialog({ title, about, perform, verb: title.split(' ')[0], destroys: true });
}

/** @param {string} [known] the name of a user who exists */
function askForUser(known) {
  const name = input({ name: 'user', required: true, value: known });
  const password = input({ name: 'password', type: 'password', required: true, autocomplete: 'new-password' });
  new ChangeDialog({
    title: known ? `Change the password of ${known}` : 'Add a user', verb: known ? 'Change it' : 'Add the user', destroys: known !== undefined,
    about: 'The password works with SCRAM-SHA-256 and SCRAM-SHA-512.', fields: [!known && field('Name', name), field('Password', password)],
    perform: async () => `Set the password of ${(await post(known ? 'set-user' : 'add-user', { name: known ?? name.value.trim(), password: password.value })).name}.`,
  });
}

/** @type {Part} */
function userList(passes, signal) {
  /** @param {string} name */
  const remove = (name) => askToRemove(`Delete the user ${name}`, 'It can no longer log in. Its ACLs and quotas stay.',
    () => post('delete-user', { name }).then(() => `Deleted the user ${name}.`));
  /** @type {import('../lib/table.js').Column<{name: string, mechanisms: string[]}>[]} */
  const columns = [
    { title: 'User', style: 'wrap', cell: (u) => h('b', {}, u.name), sortBy: (u) => u.name },
    { title: 'Mechanisms', style: 'extra', cell: (u) => u.mechanisms.join(', ') },
    { title: '', style: 'number',
      cell: (u) => h('span', { class: 'list' }, changeButton('Password…', () => askForUser(u.name), asLink), changeButton('Delete…', () => remove(u.name), asLink)) },
  ];
  return listing({
    label: 'Users', route: 'users', keyOf: (u) => u.name, columns, arrange: (users) => users.filter((u) => passes(u.name)),
    whenEmpty: () => empty('No users to show', 'This lists those whose SCRAM password the cluster stores, and not those of a settings file.'),
  }, signal);
}

const operations = ['read', 'write', 'describe', 'create', 'delete', 'alter', 'describe-configs', 'alter-configs', 'cluster-action', 'idempotent-write', 'all'];

function askForACLs() {
  const principal = input({ name: 'principal', required: true, placeholder: 'User:alice' });
  const permission = select('permission', { allow: 'Allow', deny: 'Deny' });
  const resource = select('resource', { topic: 'Topic', group: 'Group', 'transactional-id': 'Transactional id', cluster: 'The cluster' });
  const pattern = select('pattern', { literal: 'Is', prefixed: 'Begins with' });
  const name = input({ name: 'resource-name', required: true, placeholder: 'orders, or * for all' });
  const host = input({ name: 'host', required: true, value: '*' });
  const boxes = operations.map((value) => h('input', { type: 'checkbox', name: 'operation', value }));
  resource.onchange = () => (name.disabled = pattern.disabled = resource.value === 'cluster');
  new ChangeDialog({
    title: 'Add ACLs', about: 'A consumer needs to read its topic and its group. A producer needs to write its topic.', verb: 'Add',
    fields: [field('Who', principal), field('From the host', host), field('Permission', permission), field('On', resource), field('Whose name', pattern), field('Name', name),
      h('div', { class: 'checks', role: 'group', 'aria-label': 'Operations' }, boxes.map((box) => h('label', { class: 'check' }, box, box.value)))],
    async perform() {
      const who = principal.value.trim();
      const rules = boxes.filter((box) => box.checked).map((box) => ({
        principal: who.includes(':') ? who : `User:${who}`, host: host.value.trim(), permission: permission.value, operation: box.value, resource: resource.value,
        ...(name.disabled ? { pattern: 'literal', name: 'kafka-cluster' } : { pattern: pattern.value, name: name.value.trim() }),
      }));
      if (rules.length === 0) throw new Error('Choose at least one operation');
      await post('add-acls', rules);
      return `Added ${plural(rules.length, 'ACL')} for ${rules[0].principal}.`;
    },
  });
}

/** @param {ACL} acl */
const targetOf = ({ resource, pattern, name }) => `${resource}${pattern === 'prefixed' ? 's beginning with' : ''} ${name}`;

/** @type {Part} */
function aclList(passes, signal) {
  /** @param {ACL} acl */
  const remove = (acl) => askToRemove('Remove this ACL', `${acl.principal} from ${acl.host}: ${acl.permission} ${acl.operation} on ${targetOf(acl)}`,
    () => post('remove-acls', [acl]).then(() => `Removed an ACL of ${acl.principal}.`));
  /** @type {import('../lib/table.js').Column<ACL>[]} */
  const columns = [
    { title: 'Who', style: 'wrap name', cell: (a) => [a.principal, a.host !== '*' && h('div', {}, h('small', {}, `from ${a.host}`))], sortBy: (a) => a.principal },
    { title: 'May', style: 'wrap', cell: (a) => [a.permission === 'deny' && pill('bad', 'not'), ` ${a.operation}`], sortBy: (a) => a.operation },
    { title: 'On', style: 'wrap', cell: targetOf, sortBy: targetOf },
    { title: '', style: 'number', cell: (a) => changeButton('Remove…', () => remove(a), asLink) },
  ];
  return listing({
    label: 'ACLs', route: 'acls', keyOf: (a) => JSON.stringify(a), columns, arrange: (acls) => acls.filter((a) => passes(...Object.values(a))),
    whenEmpty: () => empty('No ACLs to show', 'Super users need none.'),
  }, signal);
}

/** @type {Record<string, string>} */
const limitLabels = {
  producer_byte_rate: 'Produce, bytes/s', consumer_byte_rate: 'Consume, bytes/s', request_percentage: 'Request time, %',
  controller_mutation_rate: 'Partition changes/s', connection_creation_rate: 'Connections/s',
};

/** @param {Quota} quota */
function whoOf({ entity }) {
  return Object.entries(entity).sort().reverse().map(([kind, name]) => (name === null ? `each other ${kind}` : `${kind} ${name}`)).join(', ');
}

/** @param {Quota} [known] */
function askForQuota(known) {
  const who = Object.entries({ user: 'User', 'client-id': 'Client id', ip: 'Or an IP address' }).map(([name, label]) => ({ label, control: input({ name }) }));
  const limits = Object.keys(limitLabels).map((name) => input({ name, value: known?.limits[name], placeholder: name.includes('byte') ? 'Such as 5MB' : '' }));
  new ChangeDialog({
    title: known ? `Change the quota of ${whoOf(known)}` : 'Add a quota', verb: 'Save',
    about: ['Partition changes are counted in the whole cluster, and the rest on each broker. ', known ? 'Clear a field to lift its limit.' : 'The name * stands for each one that has no quota of its own.'],
    fields: [...(known ? [] : who.map(({ label, control }) => field(label, control))), ...limits.map((control) => field(limitLabels[control.name], control))],
    async perform() {
      const named = who.map(({ control }) => [control.name, control.value.trim()]).filter(([, name]) => name !== '');
      const changed = limits.filter((control) => control.value.trim() !== (known?.limits[control.name] ?? ''));
      if (!known && (named.length === 0 || changed.length === 0)) throw new Error('Say whom it binds, and give a limit');
      const entity = known?.entity ?? Object.fromEntries(named.map(([kind, name]) => [kind, name === '*' ? null : name]));
      return `Saved the quota of ${whoOf(await post('quota', { entity, limits: Object.fromEntries(changed.map((c) => [c.name, c.value.trim()])) }))}.`;
    },
  });
}

/** @type {Part} */
function quotaList(passes, signal) {
  /** @param {Quota} quota */
  const remove = (quota) => askToRemove(`Remove the quota of ${whoOf(quota)}`, 'All of its limits are lifted. A default quota then binds it, if there is one.',
    () => post('quota', { ...quota, limits: Object.fromEntries(Object.keys(quota.limits).map((name) => [name, ''])) }).then(() => 'Removed the quota.'));
  /** @type {import('../lib/table.js').Column<Quota>[]} */
  const columns = [
    { title: 'Who', style: 'wrap', cell: whoOf, sortBy: whoOf },
    { title: 'Limits', style: 'wrap', cell: (q) => Object.entries(q.limits).map(([name, limit]) => h('div', {}, h('span', { class: 'muted' }, `${limitLabels[name] ?? name}: `), limit)) },
    { title: '', style: 'number',
      cell: (q) => h('span', { class: 'list' }, changeButton('Change…', () => askForQuota(q), asLink), changeButton('Remove…', () => remove(q), asLink)) },
  ];
  return listing({
    label: 'Quotas', route: 'quotas', keyOf: (q) => JSON.stringify(q.entity), columns, arrange: (quotas) => quotas.filter((q) => passes(whoOf(q))),
    whenEmpty: () => empty('No quotas to show', 'A quota slows a user, a client id or an address down to a rate.'),
  }, signal);
}

const tabs = [
  { id: 'users', title: 'Users', open: userList, adder: 'Add a user…', add: () => askForUser() },
  { id: 'acls', title: 'ACLs', open: aclList, adder: 'Add ACLs…', add: askForACLs },
  { id: 'quotas', title: 'Quotas', open: quotaList, adder: 'Add a quota…', add: () => askForQuota() },
];

/** @type {import('../lib/types.js').View} */
export function accessView(params, signal) {
  const chosen = tabs.find((tab) => tab.id === params.get('tab')) ?? tabs[0];
  const box = filterBox('Filter', params, () => list.draw());
  const list = chosen.open(box.passes, signal);
  return h('div', { class: 'stack' }, heading('Access', 'Who may do what, and how fast', box.node, changeButton(chosen.adder, chosen.add, { class: 'primary' })),
    tabBar('Kinds of access', tabs, chosen, (id) => `#/access?tab=${id}`), list.node);
}
