// What the doctor finds, each with its evidence and a remedy.

import { get } from '../lib/api.js';
import { fill, h } from '../lib/dom.js';
import { clock, count, plural, sentence } from '../lib/format.js';
import { withAddress } from '../lib/session.js';
import { card, empty, groupHref, heading, pill, problemBanner, topicHref } from '../lib/widgets.js';

const maxShownFindings = 200;

/** @param {import('../lib/types.js').Finding} finding */
function findingCard({ severity, kind, topic, group, summary, evidence, remedy }) {
  const tone = severity === 'critical' ? 'bad' : 'warn';
  return h('article', { class: `card finding ${tone}` },
    h('div', { class: 'list' }, pill(tone, severity === 'critical' ? 'Critical' : 'Warning'), h('code', { class: 'muted' }, kind),
      topic ? h('a', { href: topicHref(topic, { tab: 'partitions' }), 'data-row': true }, `Topic ${topic}`) : null,
      group ? h('a', { href: groupHref(group), 'data-row': true }, `Group ${group}`) : null),
    h('h2', {}, sentence(summary)),
    h('dl', { class: 'facts' },
      h('dt', {}, 'Evidence'), h('dd', {}, h('ul', {}, evidence.map((line) => h('li', {}, line)))),
      h('dt', {}, 'Remedy'), h('dd', {}, withAddress(remedy))));
}

/** @param {import('../lib/types.js').Report} report */
function describe({ findings, skipped, notes }) {
  return [
    notes.map((note) => h('div', { class: 'banner plain' }, sentence(note))),
    skipped.map((what) => h('div', { class: 'banner warn' }, sentence(`Not examined: ${what}`))),
    findings.slice(0, maxShownFindings).map(findingCard),
    findings.length > maxShownFindings && h('p', { class: 'muted' }, withAddress(`${count(findings.length - maxShownFindings)} more are listed by klamm doctor.`)),
    findings.length + skipped.length === 0 && card(null, empty('No problems found',
      'The doctor looks at the quorum, brokers, keys and skew, idle members, lag, overtaken offsets, open transactions, replicas and retention.')),
  ];
}

/** @type {import('../lib/types.js').View} */
export function doctorView(_, signal) {
  const problem = problemBanner();
  const about = h('span', { role: 'status' });
  const results = h('div', { class: 'stack' });
  const again = h('button', { type: 'button', onclick: examine }, 'Examine again');

  async function examine() {
    if (again.ariaBusy === 'true') return;
    again.ariaBusy = 'true';
    problem.report(null);
    fill(about);
    fill(results, card(null, empty('Examining…', 'The doctor samples each topic. If a group lags or a transaction is open, it watches for ten seconds.')));
    try {
      /** @type {import('../lib/types.js').Report} */
      const report = await get('doctor', {}, signal);
      fill(about, `${plural(report.findings.length, 'finding')} in ${plural(report.topics, 'topic')} and ${plural(report.groups, 'group')}, `
        + `from ${plural(report.sampled_records, 'sampled record')} at ${clock(Date.now())}`);
      fill(results, ...describe(report));
    } catch (error) {
      fill(results);
      problem.report(error);
    }
    again.ariaBusy = null;
  }

  examine();
  return h('div', { class: 'stack' }, heading('Doctor', about, again), problem.node, results);
}
