// The lines that differ between two texts, by their longest common subsequence.

/** @typedef {{sign: ' ' | '+' | '-', text: string}} Line */

/** Beyond this, all between the first and the last difference is shown as replaced. */
const maxCells = 4_000_000;

/**
 * @param {Line['sign']} sign
 * @param {string[]} texts
 * @returns {Line[]}
 */
const signed = (sign, texts) => texts.map((text) => ({ sign, text }));

/**
 * @param {string} before
 * @param {string} after
 */
export function diffLines(before, after) {
  const [a, b] = [before.split('\n'), after.split('\n')];
  let [head, tail] = [0, 0];
  while (head < Math.min(a.length, b.length) && a[head] === b[head]) head++;
  while (head + tail < Math.min(a.length, b.length) && a.at(-1 - tail) === b.at(-1 - tail)) tail++;
  return [...signed(' ', a.slice(0, head)), ...align(a.slice(head, a.length - tail), b.slice(head, b.length - tail)), ...signed(' ', a.slice(a.length - tail))];
}

/**
 * @param {string[]} a
 * @param {string[]} b
 */
function align(a, b) {
  if (a.length * b.length > maxCells) return [...signed('-', a), ...signed('+', b)];
  // common[i][j] counts the lines that a and b share from i and j on.
  const common = Array.from({ length: a.length + 1 }, () => new Uint16Array(b.length + 1));
  for (let i = a.length - 1; i >= 0; i--) {
    for (let j = b.length - 1; j >= 0; j--) {
      common[i][j] = a[i] === b[j] ? common[i + 1][j + 1] + 1 : Math.max(common[i + 1][j], common[i][j + 1]);
    }
  }
  /** @type {Line[]} */
  const lines = [];
  for (let [i, j] = [0, 0]; i < a.length || j < b.length;) {
    if (a[i] === b[j]) {
      lines.push({ sign: ' ', text: a[i++] });
      j++;
    } else if (j === b.length || (i < a.length && common[i + 1][j] >= common[i][j + 1])) {
      lines.push({ sign: '-', text: a[i++] });
    } else {
      lines.push({ sign: '+', text: b[j++] });
    }
  }
  return lines;
}
