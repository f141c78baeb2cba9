// Talks to the broker, and only while the page can be seen.

import { parseExact } from './json.js';

/** An answer that is no success. */
export class Refusal extends Error {
  /**
   * @param {number} status
   * @param {string} message
   */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** @param {unknown} error */
export function isMissing(error) {
  return error instanceof Refusal && error.status === 404;
}

/**
 * @param {string} url
 * @param {RequestInit} init
 */
async function send(url, init) {
  let response;
  try {
    response = await fetch(url, init);
  } catch (error) {
    throw init.signal?.aborted ? error : new Error('The broker does not answer. Is it still running?');
  }
  if (!response.ok) {
    const body = await response.json().catch(() => ({}));
    if (response.status === 401) throw new Refusal(401, 'You are signed out, as happens when Klamm restarts. Reload the page to sign in.');
    throw new Refusal(response.status, body.error ?? `The broker answered ${response.status} ${response.statusText}.`);
  }
  return response;
}

/**
 * @param {string} route
 * @param {Record<string, string>} query
 * @param {AbortSignal} [signal]
 */
export async function get(route, query = {}, signal) {
  const response = await send(`/console/${route}?${new URLSearchParams(query)}`, { signal });
  return parseExact(await response.text());
}

/**
 * @param {string} route
 * @param {object} body
 * @param {AbortSignal} [signal]
 */
export async function post(route, body, signal) {
  const headers = { 'Content-Type': 'application/json' };
  const response = await send(`/console/${route}`, { method: 'POST', headers, body: JSON.stringify(body), signal });
  return parseExact(await response.text());
}

/**
 * @param {AbortSignal} [signal]
 * @returns {Promise<import('./types.js').Faults>}
 */
export async function getFaults(signal) {
  return (await send('/api/v1/faults', { signal })).json();
}

/**
 * Stages a failure, or ends one.
 * @param {'POST' | 'DELETE'} method
 * @param {string} route
 * @param {object} [body]
 */
export async function stage(method, route, body) {
  return (await send(`/api/v1/${route}`, { method, body: JSON.stringify(body) })).json();
}

/** Work that takes long is followed by this many times as long a rest. */
const restFactor = 4;
const maxRestMs = 10_000;
/** After this long without an answer, what a page shows no longer passes for the present. */
const slowMs = 8000;
let changes = 0;

/** Ends the rest of every poll, since something has just been changed. */
export function pollNow() {
  changes++;
  dispatchEvent(new Event('changed'));
}

/**
 * Repeats work until the signal, and rests while the page is hidden.
 * @param {AbortSignal} signal
 * @param {number} intervalMs
 * @param {() => Promise<void>} work
 * @param {(error: unknown) => void} report is told after each round, and during a slow one: the error, or null
 */
export async function poll(signal, intervalMs, work, report) {
  while (await whenVisible(signal)) {
    const [began, changesBefore] = [performance.now(), changes];
    const slow = setTimeout(() => signal.aborted || report('The cluster is slow to answer, so what you see may be out of date'), slowMs);
    const error = await work().then(() => null, (thrown) => thrown);
    clearTimeout(slow);
    if (signal.aborted) return;
    report(error);
    if (changes === changesBefore) await rest(Math.min(Math.max(intervalMs, restFactor * (performance.now() - began)), maxRestMs));
  }
}

/** @param {number} ms */
async function rest(ms) {
  const over = new AbortController();
  await new Promise((resolve) => {
    setTimeout(resolve, ms);
    addEventListener('changed', resolve, { signal: over.signal });
  });
  over.abort();
}

/**
 * Waits until the page can be seen, and says whether its work is still wanted.
 * @param {AbortSignal} signal
 */
export async function whenVisible(signal) {
  while (document.hidden && !signal.aborted) {
    await new Promise((resolve) => document.addEventListener('visibilitychange', resolve, { once: true }));
  }
  return !signal.aborted;
}
