// Follows the tests in a process or thread of Vitest's, and finds the errors that fail them.
'use strict';

const vm = require('node:vm');
const { performance } = require('node:perf_hooks');
const patience = require('./patience.cjs');
const { REPORTED_VARIABLE, Results, namesOf, onAssignment } = require('./vitest.cjs');

// A test may mock these.
const { defineProperty, getOwnPropertySymbols } = Object;
const { queueMicrotask } = globalThis;
const isInstance = Function.prototype[Symbol.hasInstance];

let onUnhandled = null;

/** Follows one of Vitest's runners, which runs files in one realm. */
class Run {
  #reporter;
  #realm;
  // Each test, suite and file that is under way, with the number of its errors that are known.
  #open = new Map();
  #held = new WeakMap();
  #shown = new WeakSet();
  #caught = null;

  constructor(reporter, realm) {
    this.#reporter = reporter;
    this.#realm = realm;
  }

  open(task) {
    if (!this.#open.has(task)) this.#open.set(task, 0);
  }

  beginTest(test) {
    this.#held.delete(test);
    if (this.#open.has(test)) return;
    this.open(test);
    this.#reporter.begin(test, test.file.filepath, namesOf(test));
  }

  close(task) {
    this.stopCatching();
    if (task.result?.state === 'fail' && this.#held.has(task)) this.#show(task);
    this.#open.delete(task);
    this.#reporter.end(task, task.result?.state === 'pass' && !task.fails);
  }

  // Vitest says no more of a test that skips itself.
  closeSkipped() {
    for (const task of this.#open.keys()) if (task.result?.state === 'skip') this.close(task);
  }

  /**
   * Vitest is about to record an error. It keeps only a copy, but first asks what the error is an
   * instance of. A wrapper of the test would see it too, and would be in the stack that is printed.
   */
  catchError() {
    if (this.#caught) return;
    this.startCatching();
    queueMicrotask(this.#reporter.guarded(() => this.stopCatching()));
  }

  startCatching() {
    if (this.#caught) return;
    const { Error } = this.#realm;
    const caught = [];
    const note = this.#reporter.guarded((error) => {
      if (caught.some((one) => one.error === error)) return;
      const own = (key) => [key, Object.getOwnPropertyDescriptor(Object(error), key)];
      caught.push({ error, compared: ['actual', 'expected'].map(own) });
    });
    const value = function (error) {
      if (caught.length === 0 || isInstance.call(Error, error)) note(error);
      return isInstance.call(this, error);
    };
    defineProperty(Error, Symbol.hasInstance, { value, configurable: true });
    this.#caught = caught;
  }

  stopCatching() {
    const caught = this.#caught ?? [];
    delete this.#realm.Error[Symbol.hasInstance];
    this.#caught = null;
    this.#settle(caught);
  }

  failOutside(error, file) {
    this.#reporter.failed(error, this.#reporter.current ?? this.#reporter.id(file));
  }

  // Finds the tasks that have new errors, and the originals of those.
  #settle(caught) {
    for (const [task, known] of this.#open) {
      const errors = task.result?.errors ?? [];
      this.#open.set(task, errors.length);
      if (errors.length <= known || this.#held.has(task)) continue;
      const copy = errors[known];
      const isOriginal = ({ error }) =>
        typeof error === 'object' ? error?.stack === copy?.stack : String(error) === copy?.message;
      const original = caught.find(isOriginal);
      // Vitest has replaced the two values with their text.
      for (const [key, property] of original?.compared ?? []) {
        if (property?.configurable) defineProperty(original.error, key, property);
      }
      this.#held.set(task, original ? original.error : copy);
      const mayBeRetried = (task.result.retryCount ?? 0) < (task.retry?.count ?? task.retry ?? 0);
      if (task.type === 'suite' || !(task.fails || mayBeRetried)) this.#show(task);
    }
  }

  #show(task) {
    if (this.#shown.has(task)) return;
    this.#shown.add(task);
    const file = (task.file ?? task).filepath;
    const place = task.location && { file, ...task.location };
    this.#reporter.failed(this.#held.get(task), this.#reporter.id(file, namesOf(task)), place);
  }
}

// Vitest keeps the timers for its timeouts where a test's fake ones do not reach.
function lendTimers(realm) {
  const key = getOwnPropertySymbols(realm).find((one) => one.description === 'vitest:SAFE_TIMERS');
  if (key) Object.assign(realm[key], { setTimeout: patience.setTimeout, clearTimeout });
}

// With a second listener, Vitest would take such an error as handled.
function watchUnhandled(reporter) {
  const { emit } = process;
  const take = reporter.guarded((name, error) => {
    if (process.listenerCount(name) === 1) onUnhandled?.(error);
  });
  const value = function (...all) {
    if (all[0] === 'uncaughtException' || all[0] === 'unhandledRejection') take(...all);
    return emit.apply(this, all);
  };
  defineProperty(process, 'emit', { value, configurable: true, writable: true });
}

function watchRunner(runner, realm, reporter, { onFiles, afterFiles }) {
  const run = new Run(reporter, realm);
  const results = process.env[REPORTED_VARIABLE] ? null : new Results(reporter);
  const before = (name, action) => {
    const [own, guarded] = [runner[name], reporter.guarded(action)];
    runner[name] = function (...all) {
      guarded(...all);
      return own?.apply(this, all);
    };
  };
  before('onBeforeCollect', () => {
    onFiles();
    reporter.isLoading = true;
    if (reporter.canPause) lendTimers(realm);
  });
  before('onCollectStart', (file) => {
    run.stopCatching();
    onUnhandled = (error) => run.failOutside(error, file.filepath);
    run.open(file);
  });
  // An error in loading a file, or in a `describe`, is recorded between its import and its suite.
  const { importFile } = runner;
  const startCatching = reporter.guarded(() => run.startCatching());
  runner.importFile = function (path, source) {
    const imported = importFile.call(this, path, source);
    Promise.resolve(imported).then(source === 'collect' ? startCatching : undefined, startCatching);
    return imported;
  };
  before('onBeforeRunSuite', (suite) => {
    run.stopCatching();
    run.closeSkipped();
    run.open(suite);
  });
  before('onBeforeRunTask', (test) => {
    run.closeSkipped();
    if (test.mode === 'run' || test.mode === 'queued') run.beginTest(test);
  });
  before('onBeforeTryTask', (test) => run.beginTest(test));
  before('onAfterRetryTask', (test) => test.result?.state === 'skip' && run.close(test));
  before('onAfterRunTask', (test) => run.close(test));
  before('onAfterRunSuite', (suite) => {
    run.closeSkipped();
    run.close(suite);
  });
  before('onAfterRunFiles', (files) => {
    for (const file of files) run.close(file);
    reporter.endAll();
    reporter.isLoading = true;
    // A program that starts Vitest through its API has no reporter in its main process.
    if (results) reporter.event('started', 'vitest');
    for (const file of files) results?.report(file, runner.config.testNamePattern);
    afterFiles();
  });

  // It reads this setting just before it records an error.
  let { diffOptions } = runner.config;
  const catchError = reporter.guarded(() => run.catchError());
  defineProperty(runner.config, 'diffOptions', {
    enumerable: true,
    configurable: true,
    get() {
      catchError();
      return diffOptions;
    },
    set: (value) => void (diffOptions = value),
  });
}

/**
 * Waits for each of Vitest's runners. Nothing is left in place while the user's files run.
 * @param {object} reporter
 */
function install(reporter) {
  const { createContext } = vm;
  const stops = [];
  let isWaiting = false;
  const waitIn = (realm) => {
    const found = reporter.guarded((runner) => {
      if (typeof runner.importFile !== 'function') return;
      watchRunner(runner, realm, reporter, { onFiles: stopWaiting, afterFiles: wait });
    });
    stops.push(onAssignment(realm, 'onTaskUpdate', found));
  };
  const wait = () => {
    isWaiting = true;
    waitIn(globalThis);
    // Whether there is a debugger is known only once the hook has run.
    queueMicrotask(lendClock);
  };
  // Vitest takes these as it loads. It fails a test that has ended late by the clock, and Vitest 3
  // gives up on a call to its main process after a minute.
  const lendClock = reporter.guarded(() => {
    if (!reporter.canPause || !isWaiting) return;
    defineProperty(performance, 'now', { value: patience.now, configurable: true, writable: true });
    stops.push(() => delete performance.now, patience.lendTimers(globalThis));
  });
  const stopWaiting = () => {
    isWaiting = false;
    for (const stop of stops.splice(0)) stop();
  };
  // The `vm` pools load Vitest anew in a context for each file.
  const waitInContext = reporter.guarded((context) => waitIn(vm.runInContext('globalThis', context)));
  vm.createContext = function (...all) {
    const context = createContext.apply(this, all);
    if (isWaiting) waitInContext(context);
    return context;
  };
  watchUnhandled(reporter);
  wait();
}

module.exports = { install };
