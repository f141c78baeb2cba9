// Talks to the broker, and only while the page can be seen.

import { parseExact } from './json.js';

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
    throw new Error(body.error ?? `The broker answered ${response.status} ${response.statusText}.`);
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

/** @param {number} id */
export function removeFault(id) {
  return send(`/api/v1/faults/${id}`, { method: 'DELETE' });
}

/**
 * Yields the lines of a stream of JSON Lines.
 * @param {string} route
 * @param {Record<string, string>} query
 * @param {AbortSignal} signal
 */
export async function* stream(route, query, signal) {
  const response = await send(`/console/${route}?${new URLSearchParams(query)}`, { signal });
  const reader = /** @type {ReadableStream} */ (response.body).pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = '', chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const lines = (rest + chunk.value).split('\n');
    rest = lines.pop() ?? '';
    yield* lines.map(parseExact);
  }
}

/** Work that takes long is followed by this many times as long a rest. */
const restFactor = 4;

/**
 * Repeats work until the signal, and rests while the page is hidden.
 * @param {AbortSignal} signal
 * @param {number} intervalMs
 * @param {() => Promise<void>} work
 * @param {(error: unknown) => void} report is told after each round: the error, or null
 */
export async function poll(signal, intervalMs, work, report) {
  while (await whenVisible(signal)) {
    const began = performance.now();
    const error = await work().then(() => null, (thrown) => thrown);
    if (signal.aborted) return;
    report(error);
    await sleep(Math.min(Math.max(intervalMs, restFactor * (performance.now() - began)), 30_000));
  }
}

/** @param {number} ms */
export function sleep(ms) {
  return new Promise((resolve) => setTimeout(resolve, ms));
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
