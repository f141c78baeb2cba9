// A bar for each partition: its height is the size, its colour the leader, and a mark under it says
// that a replica is out of sync. Many partitions share a bar, which shows the largest of them.

import { h, svg } from './dom.js';
import { count, size } from './format.js';
import { legend, Plot, roundUp, side } from './plot.js';

/** @typedef {import('./types.js').Partition} Partition */

const maxBars = 200;
/** The theme has this many colours for series. */
const colours = 6;

/** @param {Partition} p */
function isOutOfSync(p) {
  return p.leader < 0 || p.replicas.some((id) => !p.isr.includes(id) && !p.adding_replicas.includes(id));
}

/** @param {Partition[]} partitions */
function toBars(partitions) {
  const perBar = Math.ceil(partitions.length / maxBars);
  const bars = [];
  for (let at = 0; at < partitions.length; at += perBar) {
    const members = partitions.slice(at, at + perBar);
    const largest = members.reduce((a, b) => (Number(b.bytes) > Number(a.bytes) ? b : a));
    bars.push({ members: members.length, largest, bytes: Math.max(Number(largest.bytes), 0), isMarked: members.some(isOutOfSync) });
  }
  return bars;
}

/** @param {ReturnType<typeof toBars>[number]} bar */
function describe({ largest: p, members }) {
  const leader = p.leader < 0 ? 'no leader' : `led by ${p.leader}`;
  return h('span', {}, `Partition ${p.partition}${members > 1 ? `, the largest of ${members}` : ''}: `, h('b', {}, size(p.bytes)),
    `, ${leader}, ${p.isr.length} of ${p.replicas.length} in sync`);
}

export function partitionChart() {
  const plot = new Plot('Size and leader of each partition', draw);
  /** @type {Partition[]} */ let partitions = [];
  /** @type {ReturnType<typeof toBars>} */ let bars = [];
  /** @type {number[]} */ let leaders = [];

  /** @param {number} leader */
  const colourOf = (leader) => (leader < 0 ? 'colour-bad' : `colour-${leaders.indexOf(leader) % colours}`);

  function draw() {
    const top = roundUp(Math.max(1000, ...bars.map((bar) => bar.bytes)));
    const pointed = plot.pointer === null ? undefined : bars[Math.floor(plot.pointer * bars.length)];
    const slot = side / bars.length;
    const width = Math.min(slot * 0.76, 90);
    const shapes = bars.flatMap((bar, i) => {
      const [x, height] = [i * slot + (slot - width) / 2, Math.max((side * bar.bytes) / top, 12)];
      const isDimmed = pointed !== undefined && bar !== pointed;
      return [
        svg('rect', { class: `bar ${colourOf(bar.largest.leader)}${isDimmed ? ' dimmed' : ''}`, x, width, y: side - height, height }),
        bar.isMarked && svg('rect', { class: 'bar colour-bad', x, width, y: side + 15, height: 25 }),
      ];
    });
    const isLabelledEach = partitions.length <= 32;
    plot.node.classList.toggle('labelled-each', isLabelledEach);
    plot.draw({
      shapes,
      scale: [top, top / 2, 0].map(size),
      axis: isLabelledEach ? partitions.map((p) => String(p.partition)) : [0, partitions.length >> 1, partitions.length - 1].map(count),
      readout: pointed ? [describe(pointed)] : [
        ...leaders.map((id) => legend(colourOf(id), `Led by ${id}`)),
        bars.some((bar) => bar.isMarked) && legend('colour-bad mark', 'Replica out of sync'),
        bars.length < partitions.length && h('span', {}, `Each bar shows the largest of ${bars[0].members} partitions`),
      ],
    });
  }

  /** @param {Partition[]} latest */
  function show(latest) {
    [partitions, bars] = [latest, toBars(latest)];
    leaders = [...new Set(latest.map((p) => p.leader))].filter((id) => id >= 0).sort((a, b) => a - b);
    draw();
  }

  return { node: plot.node, show };
}
