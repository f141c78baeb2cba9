// Small pieces that several views share.

import { h, refresh } from './dom.js';
import { sentence } from './format.js';

/** @typedef {import('./dom.js').Child} Child */
/** @typedef {'good' | 'warn' | 'bad' | 'plain'} Tone */

/**
 * @param {string} name
 * @param {Record<string, string>} more
 */
export function topicHref(name, more = {}) {
  return `#/topic?${new URLSearchParams({ name, ...more })}`;
}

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
 * @param {string} [command] to try in a shell
 */
export function empty(title, advice, command) {
  return h('div', { class: 'empty' }, h('h3', {}, title), h('p', {}, advice), command ? h('pre', { class: 'command' }, command) : null);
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
 * @param {string} label
 * @param {(text: string) => void} onChange is given the text in lower case
 */
export function filterBox(label, onChange) {
  const box = input({ type: 'search', placeholder: label, 'aria-label': label, 'data-key': '/' });
  box.addEventListener('input', () => onChange(box.value.trim().toLowerCase()));
  return box;
}

/** A place for the latest error, which is hidden while there is none. The style sheet fades what follows one. */
export function problemBanner() {
  const node = h('div', { class: 'banner bad', role: 'alert' });
  /** @param {unknown} error */
  const report = (error) => refresh(node, error ? sentence(error) : null);
  return { node, report };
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
