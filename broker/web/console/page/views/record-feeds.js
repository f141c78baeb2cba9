// The two ways to fill a list of records: page by page, or live.

import { post, sleep, stream, whenVisible } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { count, plural, withZone } from '../lib/format.js';
import { empty, shellWord, topicHref } from '../lib/widgets.js';

/** @typedef {{topic: string, partition: string, from: string, filter: string}} Query */
/** @typedef {import('./record-list.js').RecordList} RecordList */

/** A search goes on by itself until it has this many matches. */
const enoughMatches = 50;
const reconnectMs = 2000;

/** @param {Query} query */
function nothingFound({ topic, filter, from, partition }) {
  if (filter) return empty('No record matches', 'The filter looks for its text in keys, values and headers, in any case.');
  if (from) return empty('No records from there on', 'Try an earlier position, or clear the field to see the newest.');
  return empty(`This ${partition ? 'partition' : 'topic'} has no records`,
    [h('a', { href: topicHref(topic, { tab: 'produce' }) }, 'Produce one here'), ', or start the live tail and write from a shell:'],
    `echo hello | klamm produce ${shellWord(topic)}`);
}

/**
 * @param {Query} query
 * @param {RecordList} list
 * @param {AbortSignal} signal
 */
export function readPages(query, list, signal) {
  /** @type {string | null} */ let cursor = null;
  let [found, searched, isBusy, shouldPause] = [0, 0n, false, false];
  const more = h('button', { type: 'button', onclick: () => (isBusy ? (shouldPause = true) : readOn()) });

  async function readPage() {
    /** @type {import('../lib/types.js').RecordPage} */
    const page = await post('records', { ...query, from: withZone(query.from), cursor }, signal);
    [cursor, found, searched] = [page.cursor, found + page.records.length, searched + BigInt(page.searched)];
    list.append(page.records);
    const amount = query.filter
      ? `${count(found)} found in ${count(searched)} of ${plural(searched + BigInt(page.left), 'offset')}`
      : plural(found, 'record');
    list.setStatus(`${amount}, ${query.from ? 'oldest' : 'newest'} first`, cursor ? more : null);
  }

  async function readOn() {
    [isBusy, shouldPause, more.textContent] = [true, false, 'Pause'];
    list.report(null);
    try {
      const goal = found + enoughMatches;
      do await readPage();
      while (cursor && found < goal && !shouldPause && await whenVisible(signal));
      if (found === 0 && !cursor) list.showEmpty(nothingFound(query));
    } catch (error) {
      if (signal.aborted) return;
      list.report(error);
      if (!cursor) list.setStatus('');
    }
    [isBusy, more.textContent] = [false, query.filter ? 'Search on' : `Load ${query.from ? 'newer' : 'older'}`];
  }

  list.clear();
  list.setStatus('Reading…');
  readOn();
}

/**
 * Follows the topic while the page can be seen, and starts again after a failure.
 * @param {Query} query
 * @param {RecordList} list
 * @param {AbortSignal} signal
 */
export async function tail(query, list, signal) {
  while (await whenVisible(signal)) {
    const round = new AbortController();
    const ended = AbortSignal.any([signal, round.signal]);
    document.addEventListener('visibilitychange', () => round.abort(), { signal: ended });
    try {
      await follow(query, list, ended);
    } catch (error) {
      if (ended.aborted) continue;
      list.report(error instanceof TypeError ? 'The connection to the broker broke' : error);
    }
    round.abort();
    list.setStatus('Reconnecting…');
    await sleep(reconnectMs);
  }
}

/**
 * @param {Query} query
 * @param {RecordList} list
 * @param {AbortSignal} signal
 */
async function follow(query, list, signal) {
  let [seen, skipped, hasBegun] = [0, 0, false];
  for await (const line of stream('tail', query, signal)) {
    /** @type {import('../lib/types.js').TailUpdate} */
    const update = line;
    if (!hasBegun) {
      hasBegun = true;
      list.clear();
      list.showEmpty(empty('Waiting for records', 'New ones appear here as they are written.'));
    }
    if (update.error) throw new Error(update.error);
    [seen, skipped] = [seen + update.records.length + update.skipped, skipped + update.skipped];
    list.prepend(update.records.reverse());
    list.setStatus(`Live: ${plural(seen, 'record')}${skipped > 0 ? `, of which ${count(skipped)} came too fast to show` : ''}`);
  }
}
