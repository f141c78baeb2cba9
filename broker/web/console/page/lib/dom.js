// Builds elements. A string always becomes a text node, never markup.

/** @typedef {Node | string | number | false | null | undefined} Leaf */
/** @typedef {Leaf | Leaf[]} Child */
/** @typedef {Record<string, string | number | boolean | undefined | ((event: any) => unknown)>} Attributes */

/**
 * An attribute named on… adds a listener. One that is false or undefined is left out.
 * @template {Element} E
 * @param {E} node
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
function build(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === 'function') {
      node.addEventListener(name.slice(2), value);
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
 * Is fill, except that it leaves alone what has not changed, and with it the focus and the selection.
 * @param {Element} node
 * @param {Child[]} children
 */
export function refresh(node, ...children) {
  const next = /** @type {Element} */ (node.cloneNode());
  fill(next, ...children);
  if (next.childNodes.length !== node.childNodes.length) {
    node.replaceChildren(...next.childNodes);
    return;
  }
  [...next.childNodes].forEach((child, i) => {
    if (!child.isEqualNode(node.childNodes[i])) node.childNodes[i].replaceWith(child);
  });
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
