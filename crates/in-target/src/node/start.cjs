// Connects a thread to casebook, and puts together what watches it.
'use strict';

const { realpathSync } = require('node:fs');
const { isMainThread, threadId, Worker } = require('node:worker_threads');
const { dial } = require('./channel.cjs');
const children = require('./children.cjs');

const PACKAGE_MANAGER = /\/(npm-cli\.js|npx-cli\.js|pnp[mx]\.[cm]?js|yarn(-[\d.]+)?\.c?js|corepack\/dist\/\w+\.js)$/;

// V8 takes several times as long to reach a condition or a pause as our code takes in it. Too much
// does little harm, since a test that only waits is excused nothing.
const COST_FACTOR = 8;

// How long the end of a process waits for a ring that is under way.
const RING_MS = 1000;

// Such a process only starts others. That of `node --test` has no inspector either.
function runsOthers() {
  if (process.execArgv.includes('--test') && !process.env.NODE_TEST_CONTEXT) return !process.execArgv.some((one) => /test-isolation=none/.test(one));
  try {
    return process.execArgv.includes('--watch') || PACKAGE_MANAGER.test(realpathSync(process.argv[1]));
  } catch {
    return false;
  }
}

// Output that Node queues for a full pipe would be missing at a stop. The stream is slow to make,
// so that is left to the program.
function makeBlocking(name) {
  const { get: make } = Object.getOwnPropertyDescriptor(process, name);
  let stream;
  const get = () => {
    if (!stream) (stream = make.call(process))._handle?.setBlocking?.(true);
    return stream;
  };
  Object.defineProperty(process, name, { get });
}

function watch(address, channel) {
  const { Tunnel } = require('./tunnel.cjs');
  const { Throws } = require('./throws.cjs');
  const tunnel = new Tunnel(channel);
  tunnel.pauseTakers.push(require('./passes.cjs').takePause);
  let follower = null;
  let coverage = null;
  let canPause = false;
  let patience = null;
  // Watching all of a test's code must not make it time out.
  const bePatient = () => {
    patience = require('./patience.cjs');
    patience.excuse(0);
    tunnel.onSpent = (seconds) => patience.excuse(1000 * seconds * COST_FACTOR);
  };
  const throws = new Throws(tunnel, () => reporter.isLoading);
  const show = (error, test, place) => tunnel.guarded(() => {
    follower?.settle();
    follower?.failed(test);
    throws.show(error, test, place, coverage?.failed(error, test));
  });
  const reporter = require('./reporting.cjs').install({
    send: (message) => tunnel.report(message),
    began(test, subject) {
      throws.beginTest();
      patience?.beginTest();
      tunnel.report({ in_test: test });
      follower?.testBegan(test);
      if (coverage) tunnel.guarded(() => coverage.began(test, subject));
    },
    ended(ending) {
      follower?.settle();
      follower?.testEnded();
      coverage?.ended(ending);
      tunnel.report({ in_test: null });
    },
    failed: show,
    get canPause() { return canPause || Boolean(patience); },
  });
  if (reporter.current) tunnel.report({ in_test: reporter.current });
  tunnel.methods.hits = (hits) => void new (require('./hits.cjs').Hits)(tunnel, reporter, hits);
  tunnel.methods.calls = ({ calls: wanted, head }) => {
    if (!wanted) follower = new (require('./follower.cjs').Follower)(tunnel, throws);
    else if (wanted.is_tree) follower = new (require('./tree.cjs').Tree)(tunnel, throws, wanted, head);
    else follower = new (require('./calls.cjs').Calls)(tunnel, throws, reporter, wanted);
    if (wanted?.is_tree) bePatient();
    if (reporter.current) follower.testBegan(reporter.current);
    tunnel.onRing = () => follower.flush();
    process.on('exit', () => tunnel.guarded(() => {
      follower.settle();
      follower.flush();
    }));
  };
  tunnel.methods.coverage = (wanted) => {
    // A process that a test has started cannot tell whether that test fails.
    if (reporter.current) return { isOn: false };
    bePatient();
    if (wanted.stories.length) follower = new (require('./stories.cjs').Stories)(tunnel, throws, wanted);
    coverage = new (require('./coverage.cjs').Coverage)(tunnel, throws, follower, wanted.focus);
    return { isOn: true };
  };
  tunnel.methods.debug = () => {
    canPause = true;
    if (isMainThread) ['stdout', 'stderr'].forEach(makeBlocking);
  };
  process.on('uncaughtExceptionMonitor', (error) => {
    if (!process.listenerCount('uncaughtException') && !process.hasUncaughtExceptionCaptureCallback()) show(error, null);
  });
  children.follow(address, reporter, (message) => tunnel.report(message));
  tunnel.attend();
}

function startDoorbell(address) {
  const { load, wait } = Atomics;
  const sessions = new Int32Array(new SharedArrayBuffer(4));
  const options = { workerData: { address, sessions }, env: {}, execArgv: [], stdout: true, stderr: true };
  new Worker(`${__dirname}/doorbell.cjs`, options).on('error', () => {}).unref();
  // If it has a session at the end, Node prints that it is waiting for a debugger.
  process.on('exit', () => {
    const count = load(sessions, 0);
    if (count) wait(sessions, 0, count, RING_MS);
  });
}

function start() {
  const { address, test } = isMainThread ? { address: process.env.CASEBOOK_HOOK } : children.inherit() ?? {};
  if (!address) return;
  // V8 reads it at the first `Math.random()` of each context.
  const seed = process.env.CASEBOOK_RANDOM_SEED;
  if (/^\d{1,9}$/.test(seed)) require('node:v8').setFlagsFromString(`--random-seed=${seed}`);
  if (isMainThread && runsOthers()) return children.follow(address, { current: null }, () => {});
  if (test) process.env.CASEBOOK_TEST ??= test;
  const channel = dial(address, threadId);
  if (!channel) return;
  watch(address, channel);
  // It takes a core for 40 ms, and nothing rings before casebook has let the program start.
  if (isMainThread) startDoorbell(address);
}

start();
