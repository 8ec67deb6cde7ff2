// Runs files of node:test one after another, each in a process of its own as `node --test` does.
// That command takes one set of options for all files, and goes on after a failure.
//
// Usage: run_node_test.cjs all|first OPTIONS FILE...
// OPTIONS and each FILE are JSON lists of Node's arguments.
'use strict';

const { spawn } = require('node:child_process');
const { once } = require('node:events');
const { signals } = require('node:os').constants;
const { FILE_VARIABLE, reportKilled } = require('./reporting.cjs');

async function main([extent, options, ...files]) {
  for (const file of files) {
    const args = [...JSON.parse(options), ...JSON.parse(file)];
    const env = { ...process.env, [FILE_VARIABLE]: 'yes' };
    const [code, signal] = await once(spawn(process.execPath, args, { env, stdio: 'inherit' }), 'exit');
    if (signal) reportKilled(args.at(-1), signal);
    process.exitCode ||= code ?? 128 + signals[signal];
    if (process.exitCode && extent !== 'all') return;
  }
}

main(process.argv.slice(2));
