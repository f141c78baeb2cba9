// What Back and Reload restore. The address holds what is worth sharing, and the history's
// state holds the rest, such as a half-filled form.

/**
 * Changes parameters of the address, without showing its view anew. An empty one is removed.
 * @param {Record<string, string>} changes
 * @param {'replaceState' | 'pushState'} how
 */
export function setParams(changes, how = 'replaceState') {
  const [path, ...query] = location.hash.split('?');
  const params = new URLSearchParams(query.join('?'));
  for (const [name, value] of Object.entries(changes)) {
    if (value === '') params.delete(name);
    else params.set(name, value);
  }
  const address = params.size > 0 ? `${path}?${params}` : path;
  if (address !== location.hash) history[how](history.state, '', address);
}

/**
 * @param {string} name
 * @param {unknown} value
 */
export function keep(name, value) {
  history.replaceState({ ...history.state, [name]: value }, '');
}

/**
 * @param {string} name
 * @returns {any}
 */
export function kept(name) {
  return history.state?.[name];
}
