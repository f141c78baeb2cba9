// The frame that both charts draw in: a scale on the left, and labels underneath.

import { fill, h, refresh, svg } from './dom.js';

/** A plot is drawn in a square of this side, and stretched to fit. */
export const side = 1000;

/**
 * Returns a round number, not below the value, whose half is whole.
 * @param {number} value
 */
export function roundUp(value) {
  const power = 10 ** Math.floor(Math.log10(Math.max(value, 2)));
  const steps = power === 1 ? [2, 4, 6, 8, 10] : [1, 1.2, 1.6, 2, 3, 4, 6, 8, 10];
  return power * (steps.find((step) => step * power >= value) ?? 10);
}

export class Plot {
  /** Where the pointer is, from 0 at the left to 1, while it is over the plot. @type {number | null} */
  pointer = null;
  #scale = h('div', { class: 'scale', 'aria-hidden': 'true' });
  #axis = h('div', { class: 'axis', 'aria-hidden': 'true' });
  #readout = h('div', { class: 'readout' });
  #area = svg('svg', { viewBox: `0 0 ${side} ${side}`, preserveAspectRatio: 'none', role: 'img' });

  /**
   * @param {string} label
   * @param {() => void} onPoint is called when the pointer moves
   */
  constructor(label, onPoint) {
    this.#area.ariaLabel = label;
    this.#area.addEventListener('pointermove', (event) => {
      const box = this.#area.getBoundingClientRect();
      this.pointer = Math.min(Math.max((event.clientX - box.left) / box.width, 0), 0.9999);
      onPoint();
    });
    this.#area.addEventListener('pointerleave', () => {
      this.pointer = null;
      onPoint();
    });
    this.node = h('div', { class: 'plot' }, this.#readout, this.#scale, this.#area, this.#axis);
  }

  /**
   * @param {object} what
   * @param {import('./dom.js').Leaf[]} what.shapes
   * @param {string[]} what.scale from the top down
   * @param {string[]} what.axis from left to right
   * @param {import('./dom.js').Leaf[]} what.readout
   */
  draw({ shapes, scale, axis, readout }) {
    fill(this.#area, svg('path', { class: 'grid', d: `M0 0H${side}M0 ${side / 2}H${side}M0 ${side}H${side}` }), shapes);
    refresh(this.#scale, scale.map((text) => h('span', {}, text)));
    refresh(this.#axis, axis.map((text) => h('span', {}, text)));
    refresh(this.#readout, readout);
  }
}

/**
 * Names a colour of a chart.
 * @param {string} colour a class
 * @param {import('./dom.js').Child[]} label
 */
export function legend(colour, ...label) {
  return h('span', { class: `legend ${colour}` }, ...label);
}
