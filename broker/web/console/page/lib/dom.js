// Builds elements. A string always becomes a text node, never markup.

/** @typedef {Node | string | number | false | null | undefined} Leaf */
/** @typedef {Leaf | Leaf[]} Child */
/** @typedef {Record<string, string | number | boolean | undefined | ((event: any) => unknown)>} Attributes */

/**
 * An attribute named on… sets that handler. One that is false or undefined is left out.
 * @template {Element} E
 * @param {E} node
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
function build(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === 'function') {
      Object.assign(node, { [name]: value });
    } else if (value !== false && value !== undefined) {
      node.setAttribute(name, value === true ? '' : String(value));
    }
  }
  fill(node, ...children);
  return node;
}

/**
 * Replaces an element's children.
 * @param {Element} node
 * @param {Child[]} children
 */
export function fill(node, ...children) {
  const present = children.flat().filter((child) => child !== false && child !== null && child !== undefined);
  node.replaceChildren(...present.map((child) => (child instanceof Node ? child : String(child))));
}

/**
 * Is fill, except that it leaves alone what has not changed, and with it the selection.
 * The focus stays on its control, or passes to the one that takes its place.
 * @param {Element} node
 * @param {Child[]} children
 */
export function refresh(node, ...children) {
  const next = /** @type {Element} */ (node.cloneNode());
  fill(next, ...children);
  const focusedAt = controlsIn(node).indexOf(/** @type {HTMLElement} */ (document.activeElement));
  const handlers = controlsIn(next).map((control) => control.onclick);
  if (next.childNodes.length !== node.childNodes.length) {
    node.replaceChildren(...next.childNodes);
  } else {
    [...next.childNodes].forEach((child, i) => {
      if (!isAlike(child, node.childNodes[i])) node.childNodes[i].replaceWith(child);
    });
  }
  const controls = controlsIn(node);
  controls.forEach((control, i) => (control.onclick = handlers[i])); // A button that looks the same may now mean newer data.
  if (controls[focusedAt] !== document.activeElement) controls[focusedAt]?.focus({ preventScroll: true });
}

/** @param {Element} node */
function controlsIn(node) {
  return /** @type {HTMLElement[]} */ ([...node.querySelectorAll('a, button')]);
}

/**
 * A button that is at work is left to finish.
 * @param {Node} next
 * @param {Node} shown
 */
function isAlike(next, shown) {
  const isBusy = shown instanceof Element && shown.querySelector('[aria-busy]') !== null;
  return isBusy ? next.textContent === shown.textContent : next.isEqualNode(shown);
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function h(tag, attributes = {}, ...children) {
  return build(document.createElement(tag), attributes, children);
}

/**
 * @template {keyof SVGElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function svg(tag, attributes = {}, ...children) {
  return build(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);
}

/**
 * Finds an element of index.html.
 * @param {string} selector
 */
export function element(selector) {
  return /** @type {HTMLElement} */ (document.querySelector(selector));
}
