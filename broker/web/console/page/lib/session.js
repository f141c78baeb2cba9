// What this console may offer. main.js fills it in before it shows a view.

/** @type {import('./types.js').Session} */
export const session = { read_only: true, remote: false, schemas: false, bootstrap: [] };

const clientCommand = /\bklamm ((?:topic|group|acl|user|quota|config|transaction) [a-z-]+|produce|consume|cluster|key|doctor|accept-loss)(?![\w-])/g;

/**
 * Points each klamm command in a text at this cluster.
 * @param {string} text
 */
export function withAddress(text) {
  const [bootstrap] = session.bootstrap;
  return text
    .replace(clientCommand, (command) => (bootstrap ? `${command} -b ${bootstrap}` : command))
    .replace(/\bklamm fault [a-z-]+/g, (command) => `${command} --http ${location.protocol === 'https:' ? location.origin : location.host}`);
}
