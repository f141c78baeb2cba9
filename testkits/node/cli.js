#!/usr/bin/env node
// The klamm command.
'use strict';

const { spawn } = require('node:child_process');
const { binary } = require('./testbed.js');

const child = spawn(binary(), process.argv.slice(2), { stdio: 'inherit' });
for (const signal of /** @type {const} */ (['SIGINT', 'SIGTERM', 'SIGHUP'])) {
  // A terminal sends SIGINT to the child as well, and a second one would cut its clean stop short.
  process.on(signal, () => (signal === 'SIGINT' && process.stdin.isTTY) || child.kill(signal));
}
child.on('exit', (status) => process.exit(status ?? 1));
