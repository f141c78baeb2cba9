// The `klamm testbed` process, and requests to its HTTP port. Nothing here uses a timer or
// fetch, since tests often replace those.
'use strict';

const { spawn } = require('node:child_process');
const { once } = require('node:events');
const http = require('node:http');
const { createInterface } = require('node:readline');
const { json } = require('node:stream/consumers');

class KlammError extends Error {
  name = 'KlammError';
}

/** @returns {string} */
function binary() {
  if (process.env.KLAMM_BINARY) return process.env.KLAMM_BINARY;
  const name = `@klamm/${process.platform}-${process.arch}`;
  try {
    return require.resolve(`${name}/bin/${process.platform === 'win32' ? 'klamm.exe' : 'klamm'}`);
  } catch (cause) {
    throw new KlammError(`Klamm's binary is missing; install the package ${name}`, { cause });
  }
}

/** The process stops when its input ends, so it goes with this one however that ends. */
class Testbed {
  /** @type {{addresses: string[], http: string, http_token?: string, registry?: string}} */
  ready = { addresses: [], http: '' };
  #child;
  #closed;
  #complaints = '';

  /** @param {string[]} flags */
  constructor(flags) {
    this.#child = spawn(binary(), ['testbed', ...flags], { windowsHide: true });
    this.#child.stdin.on('error', () => {}); // the exit status tells of a process that has gone
    this.#child.stderr.setEncoding('utf8').on('data', (text) => (this.#complaints += text));
    this.#closed = once(this.#child, 'close');
  }

  async awaitReady() {
    const firstLine = once(createInterface(this.#child.stdout), 'line');
    const [line] = await Promise.race([firstLine, this.#closed.then(() => [])]);
    if (line === undefined) throw new KlammError(`Klamm did not start:\n${this.#complaints}`);
    this.ready = JSON.parse(line);
    for (const handle of this.#handles()) handle.unref(); // a cluster that nobody stops must not hold the runner
  }

  /**
   * @param {string} method
   * @param {string} path
   * @param {object} [body]
   * @returns {Promise<any>}
   */
  async call(method, path, body) {
    const request = http.request(`http://${this.ready.http}/api/v1/${path}`, { method, agent: false });
    request.setHeader('Content-Type', 'application/json');
    if (this.ready.http_token) request.setHeader('Authorization', `Bearer ${this.ready.http_token}`);
    const [response] = await once(request.end(JSON.stringify(body)), 'response').catch((cause) => {
      throw new KlammError(`cannot reach Klamm: ${cause.message}\n${this.#complaints}`, { cause });
    });
    const reply = /** @type {any} */ (await json(response));
    if (response.statusCode !== 200) throw new KlammError(reply.error);
    return reply;
  }

  async close() {
    for (const handle of this.#handles()) handle.ref();
    this.#child.stdin.end();
    const [status, signal] = await this.#closed;
    if (status !== 0) throw new KlammError(`Klamm ended with ${signal ?? `status ${status}`}:\n${this.#complaints}`);
  }

  #handles() {
    const { stdin, stdout, stderr } = this.#child;
    return [this.#child, .../** @type {import('node:net').Socket[]} */ ([stdin, stdout, stderr])];
  }
}

module.exports = { KlammError, Testbed, binary };
