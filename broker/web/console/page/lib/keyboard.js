// The keys that index.html lists. A view takes part by giving an element
// data-key, to have it focused or pressed, or data-row, to make it a stop for j and k.

import { element } from './dom.js';

export function listenToKeys() {
  const help = /** @type {HTMLDialogElement} */ (element('#keys'));
  element('#show-keys').addEventListener('click', () => help.showModal());
  addEventListener('keydown', (event) => {
    const target = /** @type {HTMLElement} */ (event.target);
    if (event.key === 'Enter' && (event.ctrlKey || event.metaKey)) {
      target.closest('form')?.requestSubmit();
    } else if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector('dialog[open]')) {
      // These are the browser's.
    } else if (target.matches('input:not([type=checkbox]), textarea, select')) {
      if (event.key !== 'Escape') return;
      event.preventDefault(); // A search field would be cleared too.
      element('main').focus({ preventScroll: true });
    } else if (act(event.key, target)) {
      event.preventDefault();
    }
  });
}

/**
 * @param {string} key
 * @param {HTMLElement} focused
 * @returns {boolean} whether the key meant something
 */
function act(key, focused) {
  const isOnRow = focused.matches('[data-row]');
  if (key === 'j' || (isOnRow && key === 'ArrowDown')) return moveBy(1, focused);
  if (key === 'k' || (isOnRow && key === 'ArrowUp')) return moveBy(-1, focused);
  if (key === '?') return press(element('#show-keys'));
  if (/^[1-9]$/.test(key)) return press(element(`#bar nav a:nth-child(${key} of :not([hidden]))`));
  return press(document.querySelector(`[data-key="${CSS.escape(key)}"]`));
}

/** @param {HTMLElement | null} target */
function press(target) {
  if (target instanceof HTMLInputElement) target.focus();
  else target?.click();
  return target !== null;
}

/**
 * @param {number} step
 * @param {HTMLElement} focused
 */
function moveBy(step, focused) {
  const rows = /** @type {HTMLElement[]} */ ([...document.querySelectorAll('[data-row]')]);
  rows[Math.max(rows.indexOf(focused) + step, 0)]?.focus();
  return true;
}
