// Small pieces that several views share.

import { h, refresh } from './dom.js';
import { sentence } from './format.js';
import { setParams } from './place.js';
import { withAddress } from './session.js';

/** @typedef {import('./dom.js').Child} Child */
/** @typedef {'good' | 'warn' | 'bad' | 'plain'} Tone */

/**
 * @param {string} name
 * @param {Record<string, string>} more
 */
export function topicHref(name, more = {}) {
  return `#/topic?${new URLSearchParams({ name, ...more })}`;
}

/** @param {import('./types.js').KafkaRecord} record */
export function recordHref({ topic, partition, offset }) {
  return topicHref(topic, { partition: String(partition), from: String(offset), open: `${partition}-${offset}` });
}

/** A broker knows how many offsets a log spans, but not how many of them still hold a record. */
export const offsetsHint = 'At most so many records. Compacted records and the markers of transactions have offsets too.';

/** @param {string} name */
export function groupHref(name) {
  return `#/group?${new URLSearchParams({ name })}`;
}

/**
 * @param {Tone} tone
 * @param {string} text
 */
export function pill(tone, text) {
  return h('span', { class: `pill ${tone}` }, text);
}

/** @param {string} state */
export function groupState(state) {
  const tone = state === 'Stable' ? 'good' : ['Empty', 'Dead'].includes(state) ? 'plain' : 'warn';
  return pill(tone, state.replace(/\B[A-Z]/g, (letter) => ` ${letter.toLowerCase()}`));
}

/**
 * @param {Child} title
 * @param {Child} about
 * @param {Child[]} tools
 */
export function heading(title, about, ...tools) {
  return h('div', { class: 'heading' },
    h('div', {}, h('h1', {}, title), h('div', { class: 'about' }, about)),
    h('div', { class: 'actions' }, ...tools));
}

/**
 * @param {Child} title
 * @param {Child[]} content
 */
export function card(title, ...content) {
  return h('section', { class: 'card' }, title ? h('h2', {}, title) : null, ...content);
}

/**
 * @param {string} label
 * @param {Child} value
 * @param {Child} [note]
 */
export function stat(label, value, note) {
  return h('div', { class: 'card stat' }, h('div', { class: 'label' }, label), h('div', { class: 'figure' }, value), h('div', { class: 'note' }, note));
}

/**
 * @param {string} title
 * @param {Child} advice
 * @param {string} [line] to try in a shell
 */
export function empty(title, advice, line) {
  return h('div', { class: 'empty' }, h('h3', {}, title), h('p', {}, advice), line ? command(line) : null);
}

/** @param {string} line */
export function command(line) {
  return h('pre', { class: 'command' }, withAddress(line));
}

/**
 * @template {{id: string, title: string}} Tab
 * @param {string} label
 * @param {Tab[]} tabs
 * @param {Tab} chosen
 * @param {(id: string) => string} hrefOf
 */
export function tabBar(label, tabs, chosen, hrefOf) {
  return h('nav', { class: 'tabs', 'aria-label': label },
    tabs.map((tab) => h('a', { href: hrefOf(tab.id), 'aria-current': tab === chosen && 'page' }, tab.title)));
}

/**
 * @param {string} name
 * @param {Record<string, string>} labels by value
 */
export function select(name, labels) {
  return h('select', { name }, Object.entries(labels).map(([value, label]) => h('option', { value }, label)));
}

/**
 * @param {string} label
 * @param {HTMLElement} control
 * @param {string} [hint]
 */
export function field(label, control, hint) {
  return h('label', { class: 'field' }, h('span', {}, label), control, hint ? h('small', {}, hint) : null);
}

/** @param {import('./dom.js').Attributes} attributes */
export function input(attributes) {
  return h('input', { autocomplete: 'off', spellcheck: 'false', ...attributes });
}

/**
 * A field that narrows a list. Its text is kept in the address.
 * @param {string} label
 * @param {URLSearchParams} params
 * @param {() => void} onChange
 */
export function filterBox(label, params, onChange) {
  const node = input({ type: 'search', name: 'filter', placeholder: label, 'aria-label': label, 'data-key': '/', value: params.get('filter') ?? '' });
  node.addEventListener('input', () => {
    setParams({ filter: node.value });
    onChange();
  });
  const passes = (/** @type {string[]} */ ...texts) => texts.some((text) => text.toLowerCase().includes(node.value.trim().toLowerCase()));
  return { node, passes };
}

/** A place for the latest error, which is hidden while there is none. */
export function problemBanner() {
  const node = h('div', { class: 'banner bad', role: 'alert' });
  /** @param {unknown} error */
  const report = (error) => refresh(node, error ? sentence(error) : null);
  return { node, report };
}

/** The banner for a poll. While it has an error, the style sheet marks what follows as outdated. */
export function pollBanner() {
  const banner = problemBanner();
  banner.node.classList.add('outdated');
  return banner;
}

/**
 * A bar whose length is a share of its cell.
 * @param {number} share from 0 to 1
 * @param {string} text
 */
export function meter(share, text) {
  const bar = h('span');
  bar.style.width = `${Math.round(100 * Math.max(share || 0, 0))}%`;
  return h('span', { class: 'meter' }, text, h('span', { class: 'track' }, bar));
}

/**
 * Quotes a name for a POSIX shell, if it needs that.
 * @param {string} word
 */
export function shellWord(word) {
  return /^[\w.][\w.-]*$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}
