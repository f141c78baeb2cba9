// JSON without JavaScript's numbers, which round anything beyond 2^53.

const token = /"[^"\\]*(?:\\.[^"\\]*)*"|[{}[\],:]|[^\s"{}[\],:]+/g;

/**
 * Is JSON.parse, except that a whole number of 16 digits or more becomes a string.
 * @param {string} text
 * @returns {any}
 */
export function parseExact(text) {
  const quoteLong = (/** @type {string} */ found) => (/^-?\d{16,}$/.test(found) ? `"${found}"` : found);
  return JSON.parse(/\d{16}/.test(text) ? text.replace(token, quoteLong) : text);
}

/** @param {string} text */
export function isJSON(text) {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

/** Deeper levels are not indented further, so that the output stays in proportion to the input. */
const maxIndent = 20;

/**
 * Indents valid JSON. Every number, string and repeated name stays as it was written.
 * @param {string} text
 * @returns {{text: string, kind: '' | 'name' | 'string' | 'literal'}[]}
 */
export function indent(text) {
  const tokens = text.match(token) ?? [];
  let depth = 0;
  const lineBreak = () => `\n${'  '.repeat(Math.min(depth, maxIndent))}`;
  return tokens.map((found, i) => {
    switch (found) {
      case '{': case '[':
        depth++;
        return { text: found + ('}]'.includes(tokens[i + 1]) ? '' : lineBreak()), kind: '' };
      case '}': case ']':
        depth--;
        return { text: ('{['.includes(tokens[i - 1]) ? '' : lineBreak()) + found, kind: '' };
      case ',':
        return { text: found + lineBreak(), kind: '' };
      case ':':
        return { text: ': ', kind: '' };
    }
    if (!found.startsWith('"')) return { text: found, kind: 'literal' };
    return { text: found, kind: tokens[i + 1] === ':' ? 'name' : 'string' };
  });
}
