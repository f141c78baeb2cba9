// Figures over the last minutes. The broker keeps no history, so they begin when the page first looks.

import { h, svg } from './dom.js';
import { clock, unknown } from './format.js';
import { legend, Plot, roundUp, side } from './plot.js';

/** @typedef {{ms: number, values: number[]}} Sample */

const minWindowMs = 20_000;
const maxWindowMs = 300_000;
/** Samples further apart than this are not joined, since nobody was looking in between. */
const maxGapMs = 35_000;

/**
 * Adds a sample to a history, and drops those that no chart shows any more.
 * @param {Sample[]} history
 * @param {number[]} values
 */
export function remember(history, values) {
  const ms = Date.now();
  history.push({ ms, values });
  while (history[0].ms < ms - maxWindowMs) history.shift();
}

/** @param {Sample[]} samples */
function unbrokenRuns(samples) {
  /** @type {Sample[][]} */
  const runs = [];
  samples.forEach((sample, i) => {
    if (i === 0 || sample.ms - samples[i - 1].ms > maxGapMs) runs.push([]);
    runs[runs.length - 1].push(sample);
  });
  return runs;
}

/**
 * @param {string} label
 * @param {string[]} names of the series, in the order of a sample's values
 * @param {(value: number) => string} format
 * @param {Sample[]} history
 */
export function timeChart(label, names, format, history) {
  const plot = new Plot(label, draw);
  let isCurrent = true;

  function draw() {
    const end = history.at(-1)?.ms ?? Date.now();
    const start = Math.min(history[0]?.ms ?? end, end - minWindowMs);
    const top = roundUp(Math.max(0, ...history.flatMap((sample) => sample.values)));
    const x = (/** @type {Sample} */ sample) => (side * (sample.ms - start)) / (end - start);
    const pointer = plot.pointer;
    const shown = pointer === null ? isCurrent && history.at(-1) : history.find((sample) => x(sample) >= pointer * side);

    const lines = unbrokenRuns(history).flatMap((run) => names.map((_, series) => {
      const points = run.map((sample) => `${x(sample)} ${side * (1 - sample.values[series] / top)}`).join('L');
      return svg('g', { class: `colour-${series}` },
        svg('path', { class: 'area', d: `M${x(run[0])} ${side}L${points}V${side}Z` }),
        svg('path', { class: 'line', d: `M${points}h0` }));
    }));
    plot.draw({
      shapes: [...lines, pointer !== null && shown && svg('path', { class: 'cursor', d: `M${x(shown)} 0V${side}` })],
      scale: [top, top / 2, 0].map(format),
      axis: [start, (start + end) / 2, end].map(clock),
      readout: [
        ...names.map((name, series) => legend(`colour-${series}`, name, h('b', {}, shown ? format(shown.values[series]) : unknown))),
        pointer !== null && shown && h('span', {}, `at ${clock(shown.ms)}`),
      ],
    });
  }

  draw();
  /** @param {boolean} isKnown false if the present value is not, so that the last sample does not pass for it */
  function update(isKnown = true) {
    isCurrent = isKnown;
    draw();
  }

  return { node: plot.node, draw: update };
}
