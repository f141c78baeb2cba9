// Everything that changes the cluster goes through here. It runs once however often it is
// asked for, shows that it is at work, and its outcome is seen even if its dialog has gone.

import { pollNow, Refusal } from './api.js';
import { element, fill, h, refresh } from './dom.js';
import { sentence } from './format.js';
import { session } from './session.js';
import { field, input, problemBanner } from './widgets.js';

/** @typedef {import('./dom.js').Child} Child */

const noticeMs = 12_000;
const maxNotices = 4;

/** A quick action is over before the second click of a double click, which would do it again or hit the next row. */
export function ignoreRepeats() {
  /** @param {Event} event */
  const drop = (event) => {
    if (!(event.target instanceof Element) || event.target.matches('textarea') || event.target.closest('.pager, th')) return;
    event.preventDefault();
    event.stopPropagation();
  };
  addEventListener('click', (event) => event.detail > 1 && /** @type {Element} */ (event.target).closest('button') && drop(event), true);
  addEventListener('keydown', (event) => {
    if (event.repeat && event.key === 'Enter' && (event.ctrlKey || event.metaKey)) event.stopPropagation();
    if (event.repeat && event.key === 'Enter') drop(event);
  }, true);
}

/**
 * Tells an outcome, whichever view is shown. A failure stays until it is dismissed.
 * @param {'good' | 'bad'} tone
 * @param {Child} content
 */
export function announce(tone, content) {
  const notices = element('#notices');
  /** @type {HTMLElement} */
  const notice = h('div', { class: `banner spread ${tone}`, role: tone === 'bad' ? 'alert' : 'status' },
    h('span', {}, content), h('button', { type: 'button', class: 'quiet', onclick: () => notice.remove() }, 'Dismiss'));
  notices.append(notice);
  if (notices.children.length > maxNotices) (notices.querySelector('.good') ?? notices.children[0]).remove();
  if (tone === 'good') setTimeout(() => notice.remove(), noticeMs);
}

/**
 * Does work, unless its button is still busy with the last.
 * @param {HTMLElement} button
 * @param {() => Promise<unknown>} work
 */
export async function whileBusy(button, work) {
  if (button.ariaBusy === 'true') return;
  button.ariaBusy = 'true';
  try {
    await work();
  } finally {
    button.ariaBusy = null;
  }
}

/**
 * Makes a change that needs no dialog.
 * @param {HTMLElement} button
 * @param {() => Promise<Child>} perform returns what it has done
 */
export function act(button, perform) {
  return whileBusy(button, () => perform()
    .then((done) => announce('good', done), (error) => announce('bad', sentence(error)))
    .then(pollNow));
}

/**
 * A button that begins a change. A read-only console has none.
 * @param {string} label
 * @param {(button: HTMLElement) => unknown} begin
 * @param {import('./dom.js').Attributes} attributes
 */
export function changeButton(label, begin, attributes = {}) {
  /** @param {MouseEvent} event */
  const onclick = (event) => begin(/** @type {HTMLElement} */ (event.currentTarget));
  return !session.read_only && h('button', { type: 'button', onclick, ...attributes }, label);
}

/**
 * @typedef {object} Question
 * @property {string} title
 * @property {Child} [about]
 * @property {Child} [fields]
 * @property {string} verb of the button that makes the change
 * @property {boolean} [destroys]
 * @property {string} [typedName] has to be typed before the change is made
 * @property {() => Promise<Child>} [preview] has to be seen first, for the fields as they are
 * @property {() => Promise<Child>} perform returns what it has done
 * @property {() => string} [next] the address to go on to, unless the user has left the dialog
 */

/** A dialog for one change. It opens when it is made. */
export class ChangeDialog {
  #question;
  #problem = problemBanner();
  #obstacle = h('div', { class: 'banner warn' });
  #plan = h('div', { class: 'stack plan' });
  #typed = input({ name: 'confirmation', class: 'code' });
  #previewer = h('button', {}, 'Preview');
  #confirmer;
  /** @type {HTMLDialogElement} */ #dialog;
  /** Counts the edits, so that the preview of older input is dropped. */
  #edits = 0;

  /** @param {Question} question */
  constructor(question) {
    const { title, about, fields, verb, destroys, typedName, preview } = this.#question = question;
    // Where there is a preview, Enter asks for that and never makes the change.
    this.#confirmer = h('button', { id: 'confirm', type: preview ? 'button' : 'submit', class: destroys ? 'danger' : 'primary' }, verb);
    if (preview) this.#confirmer.onclick = () => this.#perform();
    const form = h('form', { class: 'stack', oninput: () => this.#edited(), onsubmit: (event) => this.#submit(event) },
      h('div', {}, h('h2', {}, title), h('p', { class: 'muted' }, about)), this.#obstacle,
      h('div', { class: 'toolbar' }, fields, typedName !== undefined && field(`Type ${typedName} to confirm`, this.#typed), preview && this.#previewer),
      this.#problem.node, this.#plan,
      h('div', { class: 'actions end' }, h('button', { type: 'button', onclick: () => this.#dialog.close() }, 'Cancel'), this.#confirmer));
    this.#dialog = h('dialog', { class: 'change', 'aria-label': title, onclose: () => this.#dialog.remove() }, form);
    this.#enable();
    document.body.append(this.#dialog);
    this.#dialog.showModal();
  }

  /** @param {string | false} reason why the change cannot be made at present */
  obstruct(reason) {
    refresh(this.#obstacle, reason);
    this.#enable();
  }

  #enable() {
    const { preview, typedName = '' } = this.#question;
    this.#confirmer.disabled = this.#obstacle.hasChildNodes() || this.#typed.value !== typedName
      || (preview !== undefined && !this.#plan.hasChildNodes());
  }

  #edited() {
    this.#edits++;
    fill(this.#plan);
    this.#enable();
  }

  /** @param {SubmitEvent} event */
  #submit(event) {
    event.preventDefault();
    this.#problem.report(null);
    if (this.#question.preview) this.#preview();
    else if (!this.#confirmer.disabled) this.#perform();
  }

  async #preview() {
    this.#edited();
    const edits = this.#edits;
    this.#previewer.ariaBusy = 'true';
    try {
      const plan = await this.#question.preview?.();
      if (edits === this.#edits) fill(this.#plan, plan);
    } catch (error) {
      if (edits === this.#edits) this.#problem.report(error);
    }
    this.#previewer.ariaBusy = null;
    this.#enable();
  }

  #perform() {
    return whileBusy(this.#confirmer, async () => {
      this.#problem.report(null);
      try {
        announce('good', await this.#question.perform());
        if (this.#dialog.open && this.#question.next) location.hash = this.#question.next();
        this.#dialog.close();
      } catch (error) {
        this.#fail(error);
      }
      pollNow();
    });
  }

  /** @param {unknown} error */
  #fail(error) {
    if (!this.#dialog.open) {
      announce('bad', `${this.#question.title}: ${sentence(error)}`);
      return;
    }
    this.#problem.report(error);
    if (this.#question.preview && error instanceof Refusal && error.status === 409) this.#preview();
  }
}
