// A clock and timers for a runner's timeouts, which leave out the time spent at a breakpoint. In a
// run that never stops they leave out only what casebook has been told to excuse.
'use strict';

const { setTimeout: realSetTimeout, clearTimeout: realClearTimeout } = require('node:timers');
const { performance } = require('node:perf_hooks');

const TICK_MS = 50;
// A thread that has not read the clock for longer than this is taken to have been paused.
const LONGEST_STEP_MS = 200;

const { max, min } = Math;
const realNow = performance.now.bind(performance);
let last = realNow();
let time = last;
let isExact = false;
/** What has been excused since the clock was read, and since the test began. */
let unread = 0;
let inTest = 0;

/**
 * Like `performance.now`. It keeps pace only while one of these timers is waiting.
 * @returns {number}
 */
function now() {
  const real = realNow();
  time += isExact ? max(real - last - unread, 0) : min(real - last, LONGEST_STEP_MS);
  last = real;
  unread = 0;
  return time;
}

/** @param {number} ms Time that was casebook's. From the first call on, all other time counts. */
function excuse(ms) {
  isExact = true;
  unread += ms;
  inTest += ms;
}

function beginTest() {
  inTest = 0;
}

/**
 * @param {number} ms How long the running test has taken by the real clock.
 * @param {number} timeout
 * @returns {number} How long it counts as having taken.
 */
const durationOf = (ms, timeout) => (isExact ? max(ms - Math.ceil(inTest), 0) : min(ms, timeout || ms));

/**
 * Like the global one, and it makes a timer that the global `clearTimeout` takes.
 * @param {Function} callback
 * @param {number} [ms]
 * @returns {NodeJS.Timeout}
 */
function setTimeout(callback, ms, ...all) {
  if (!(ms > TICK_MS)) return realSetTimeout(callback, ms, ...all);
  const due = now() + ms;
  const timer = realSetTimeout(() => (now() < due ? timer.refresh() : callback(...all)), TICK_MS);
  return timer;
}

/**
 * Puts these timers in `global`, for a runner to take as it loads.
 * @param {object} global
 * @returns {() => void} Puts back the ones that were there.
 */
function lendTimers(global) {
  const own = { setTimeout: global.setTimeout, clearTimeout: global.clearTimeout };
  Object.assign(global, { setTimeout, clearTimeout: realClearTimeout });
  return () => void Object.assign(global, own);
}

module.exports = { beginTest, durationOf, excuse, lendTimers, now, setTimeout };
