// Shows the view that the address names, and ends the one before it.

import { ignoreRepeats } from './lib/action.js';
import { get, getFaults, poll } from './lib/api.js';
import { element, h } from './lib/dom.js';
import { listenToKeys } from './lib/keyboard.js';
import { session } from './lib/session.js';
import { empty, problemBanner } from './lib/widgets.js';
import { accessView } from './views/access.js';
import { clusterView } from './views/cluster.js';
import { doctorView } from './views/doctor.js';
import { faultsView } from './views/faults.js';
import { groupView } from './views/group.js';
import { groupsView } from './views/groups.js';
import { overviewView } from './views/overview.js';
import { schemasView, subjectView } from './views/schemas.js';
import { settingsView } from './views/settings.js';
import { topicView } from './views/topic.js';
import { topicsView } from './views/topics.js';

/** @type {Map<string, {section: string, title: string, view: import('./lib/types.js').View}>} */
const routes = new Map([
  ['/', { section: '#/', title: 'Overview', view: overviewView }],
  ['/topics', { section: '#/topics', title: 'Topics', view: topicsView }],
  ['/topic', { section: '#/topics', title: 'Topic', view: topicView }],
  ['/groups', { section: '#/groups', title: 'Groups', view: groupsView }],
  ['/group', { section: '#/groups', title: 'Group', view: groupView }],
  ['/schemas', { section: '#/schemas', title: 'Schemas', view: schemasView }],
  ['/subject', { section: '#/schemas', title: 'Schema', view: subjectView }],
  ['/cluster', { section: '#/cluster', title: 'Cluster', view: clusterView }],
  ['/settings', { section: '', title: 'Settings', view: settingsView }],
  ['/access', { section: '#/access', title: 'Access', view: accessView }],
  ['/doctor', { section: '#/doctor', title: 'Doctor', view: doctorView }],
  ['/faults', { section: '#/faults', title: 'Faults', view: faultsView }],
]);

const main = element('main');
let shown = new AbortController();

function show() {
  shown.abort();
  shown = new AbortController();
  for (const dialog of document.querySelectorAll('dialog')) dialog.close();
  const [path, ...query] = location.hash.slice(1).split('?');
  const params = new URLSearchParams(query.join('?'));
  const route = routes.get(path || '/');
  document.title = `${params.get('name') ?? route?.title ?? 'Not found'} · Klamm`;
  for (const link of document.querySelectorAll('#bar nav a')) {
    link.ariaCurrent = link.getAttribute('href') === route?.section ? 'page' : null;
  }
  main.replaceChildren(route
    ? route.view(params, shown.signal)
    : empty('There is no such page', h('a', { href: '#/' }, 'Go to the overview')));
}

/** A forgotten fault rule explains much, so their number is always in sight. */
async function countFaults() {
  const { rules } = await getFaults();
  const badge = element('#fault-count');
  badge.textContent = String(rules.length);
  badge.hidden = rules.length === 0;
}

function begin() {
  element('#read-only').hidden = !session.read_only;
  element('#bar [href="#/schemas"]').hidden = !session.schemas;
  element('#bar [href="#/faults"]').hidden = session.remote;
  if (session.remote) routes.delete('/faults');
  else poll(new AbortController().signal, 3000, countFaults, (error) => error && (element('#fault-count').hidden = true));
  addEventListener('hashchange', () => {
    show();
    main.focus({ preventScroll: true });
    scrollTo(0, 0);
  });
  element('#skip').addEventListener('click', () => main.focus());
  listenToKeys();
  ignoreRepeats();
  show();
}

const [starting, problem] = [new AbortController(), problemBanner()];
main.replaceChildren(problem.node);
poll(starting.signal, 1000, async () => {
  Object.assign(session, await get('session'));
  begin();
  starting.abort();
}, problem.report);
