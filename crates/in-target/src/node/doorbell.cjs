// A thread of its own, which has the program's threads attend to casebook whenever it rings. Only
// an inspector session from another thread can interrupt a busy one.
'use strict';

const { connect } = require('node:net');
const { workerData: { address, sessions } } = require('node:worker_threads');

// A thread hears of every script that is compiled in it. This one is not run: a pause while Node is
// handling one of these calls would never end.
const RING = [
  { method: 'Runtime.enable' },
  { method: 'Runtime.compileScript', params: { expression: '', sourceURL: 'casebook:ring', persistScript: true } },
];

// The session must not last: while it does, a pause waits for it, and so does the end of the process.
function ring() {
  const session = new (require('node:inspector').Session)();
  Atomics.add(sessions, 0, 1);
  session.connectToMainThread();
  session.on('NodeWorker.attachedToWorker', ({ params: { sessionId } }) => {
    RING.forEach((call, id) => session.post('NodeWorker.sendMessageToWorker', { sessionId, message: JSON.stringify({ id, ...call }) }));
    // Node would keep a worker's session after ours has ended.
    session.post('NodeWorker.detach', { sessionId });
  });
  session.post('NodeWorker.enable', { waitForDebuggerOnStart: false }, () => {
    session.post('NodeWorker.disable');
    for (const { method, params } of RING) session.post(method, params);
    session.disconnect();
    if (Atomics.sub(sessions, 0, 1) === 1) Atomics.notify(sessions, 0);
  });
}

const [port, token] = address.split(':');
connect({ host: '127.0.0.1', port: Number(port) })
  .on('data', ring)
  .on('error', () => {})
  .write(`${JSON.stringify({ token, pid: process.pid, is_doorbell: true })}\n`);
