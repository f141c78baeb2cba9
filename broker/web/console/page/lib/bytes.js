// Keys and values: text when they are UTF-8, bytes when they are not, or null.

/** @typedef {string | Uint8Array<ArrayBuffer> | null} Content */

/**
 * @param {import('./types.js').Pair} pair
 * @param {'key' | 'value'} field
 * @returns {Content}
 */
export function contentOf(pair, field) {
  const encoded = pair[field === 'key' ? 'key_base64' : 'value_base64'];
  return encoded === undefined ? pair[field] ?? null : Uint8Array.from(atob(encoded), (c) => c.charCodeAt(0));
}

/** @param {NonNullable<Content>} content */
export function toBytes(content) {
  return typeof content === 'string' ? new TextEncoder().encode(content) : content;
}

/**
 * Shows control characters, and those that turn the direction of writing, instead of obeying them.
 * @param {NonNullable<Content>} content
 */
export function toText(content) {
  const text = typeof content === 'string' ? content : new TextDecoder().decode(content);
  return text
    .replace(/[\0-\x08\x0b-\x1f]/g, (c) => String.fromCharCode(0x2400 + c.charCodeAt(0)))
    .replace(/[\u202a-\u202e\u2066-\u2069]/g, (c) => `\\u${c.charCodeAt(0).toString(16)}`);
}

/** @param {Uint8Array} bytes */
export function toHex(bytes) {
  return Array.from(bytes, (b) => b.toString(16).padStart(2, '0')).join(' ');
}

const bytesPerLine = 16;

/** @param {Uint8Array} bytes */
export function hexDump(bytes) {
  const lines = [];
  for (let at = 0; at < bytes.length; at += bytesPerLine) {
    const line = bytes.subarray(at, at + bytesPerLine);
    const letters = Array.from(line, (b) => (b >= 0x20 && b < 0x7f ? String.fromCharCode(b) : '.')).join('');
    lines.push(`${at.toString(16).padStart(4, '0')}  ${toHex(line).padEnd(bytesPerLine * 3)} ${letters}`);
  }
  return lines.join('\n');
}

/** @param {string} text */
export function hexToBase64(text) {
  const digits = text.replace(/\s/g, '');
  if (!/^[0-9a-f]*$/i.test(digits) || digits.length % 2 !== 0) throw new Error('Hex takes pairs of the digits 0 to 9 and a to f');
  return btoa(digits.replace(/../g, (pair) => String.fromCharCode(parseInt(pair, 16))));
}

/**
 * Tells text from bytes that only happen to be valid UTF-8, such as a small number.
 * @param {NonNullable<Content>} content
 * @returns {content is string}
 */
export function isPrintable(content) {
  return typeof content === 'string' && !/[\0-\x08\x0b\x0c\x0e-\x1a\x1c-\x1f\x7f]/.test(content);
}
