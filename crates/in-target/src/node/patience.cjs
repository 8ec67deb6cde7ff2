// A clock and timers for a runner's timeouts, which leave out the time spent at a breakpoint.
'use strict';

const { setTimeout: realSetTimeout, clearTimeout: realClearTimeout } = require('node:timers');
const { performance } = require('node:perf_hooks');

const TICK_MS = 50;
// A thread that has not read the clock for longer than this is taken to have been paused.
const LONGEST_STEP_MS = 200;

const { min } = Math;
const realNow = performance.now.bind(performance);
let last = realNow();
let time = last;

/**
 * Like `performance.now`. It keeps pace only while one of these timers is waiting.
 * @returns {number}
 */
function now() {
  const real = realNow();
  time += min(real - last, LONGEST_STEP_MS);
  last = real;
  return time;
}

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

module.exports = { lendTimers, now, setTimeout };
