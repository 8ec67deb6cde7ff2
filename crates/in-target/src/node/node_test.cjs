// Reports the results of node:test, from the process that runs a file.
'use strict';

const { createHook } = require('node:async_hooks');
const { fileURLToPath } = require('node:url');
const { assign, describe } = require('./reporting.cjs');
const patience = require('./patience.cjs');

// Holds `suite > name`, which Node's own filter cannot select.
const NAME_VARIABLE = 'CASEBOOK_TEST_NAME';
const UNSELECTED = 'test name does not match pattern';

// A test may mock these.
const { defineProperty } = Object;
const { clearTimeout, queueMicrotask } = globalThis;

const isTest = (test) => test.constructor.name === 'Test';
const mayFail = (test) => Boolean(test) && (test.isTodo || test.expectFailure || mayFail(test.parent));

// Node 20 skips a test that was not selected, and later versions mark it as passed.
const isUnselected = (test) =>
  test.filtered || (test.skipped && [UNSELECTED, "'only' option not set"].includes(test.message));

// The runner wraps what a test threw, once for each hook on the way.
function causeOf(error) {
  if (error?.code !== 'ERR_TEST_FAILURE') return error;
  if (error.failureType === 'testCodeFailure' || error.cause !== error.message) return causeOf(error.cause);
  return Object.assign(new Error(error.message), { name: error.failureType });
}

function namesOf(test) {
  const names = [];
  for (let one = test; one.parent; one = one.parent) names.unshift(one.name);
  return names;
}

function placeOf({ loc }) {
  if (!loc?.file) return undefined;
  const file = loc.file.startsWith('file:') ? fileURLToPath(loc.file) : loc.file;
  return { file, line: loc.line, column: loc.column };
}

// Whether a test is the one that is wanted, is inside it, or may declare it.
function leadsTo(wanted, test) {
  const path = namesOf(test).join(' > ');
  if (path.includes(wanted)) return true;
  const parts = wanted.split(' > ');
  return parts.slice(1).some((_, at) => path.endsWith(parts.slice(0, at + 1).join(' > ')));
}

/** Follows the tests of one process. */
class Run {
  #reporter;
  #script = process.argv[1];
  #wanted = process.env[NAME_VARIABLE];
  #reported = new WeakSet();
  #shown = new Set();
  #unsettled = [];
  #root = null;
  #hasFailedTest = false;
  // The first error that was not seen to be a test's.
  #strayFailure;

  constructor(reporter) {
    this.#reporter = reporter;
    delete process.env[NAME_VARIABLE];
  }

  watch(root) {
    const prototype = Object.getPrototypeOf(root);
    this.#root = root;
    this.#reporter.event('started', 'node:test');
    // A wrapper would be in the stacks that the runner prints, and a getter is not.
    const before = (name, action) => {
      const [own, guarded] = [prototype[name], this.#reporter.guarded(action)];
      const get = function () {
        guarded(this);
        return own;
      };
      const set = function (value) {
        assign(this, name, value);
      };
      defineProperty(prototype, name, { get, set, configurable: true });
    };
    before('run', (test) => this.#starting(test));
    before('postRun', (test) => this.#ending(test));
    const { fail } = prototype;
    const failing = this.#reporter.guarded((test, error) => this.#failing(test, error));
    prototype.fail = function (error) {
      failing(this, error);
      return fail.call(this, error);
    };
  }

  uncaught(error) {
    this.#strayFailure ??= describe(error);
    const id = this.#reporter.current ?? this.#reporter.id(this.#script);
    this.#show(error, id);
  }

  /** `isFile` says that the process is known to be a file of tests, and so fails as one. */
  exiting(code, isFile) {
    this.#settle();
    if (this.#root) this.#reportUnfinished(this.#root, code);
    const id = this.#reporter.id(this.#script);
    if (code !== 0 && !this.#hasFailedTest && (isFile || (this.#root && this.#strayFailure))) {
      const failure = this.#strayFailure ?? `its process exited with code ${code}`;
      this.#reporter.finished(id, 'failed', { failure });
    } else if (code === 0 && isFile && !this.#root && process.env.NODE_TEST_CONTEXT) {
      // `node --test` counts a file that declares no test as one.
      this.#reporter.finished(id, 'passed');
    }
  }

  #fileOf(test) {
    return test.entryFile ?? this.#script ?? placeOf(test)?.file;
  }

  #id(test) {
    return this.#reporter.id(this.#fileOf(test), [namesOf(test).join(' > ') || '<anonymous>']);
  }

  #starting(test) {
    this.#settle();
    if (this.#reporter.canPause && test.timeout > 0) this.#extendTimeout(test);
    if (!test.parent || !isTest(test) || test.skipped || test.filtered) return;
    if (this.#wanted && !leadsTo(this.#wanted, test)) {
      test.fn = () => {};
      test.skip(UNSELECTED);
    } else {
      this.#reporter.begin(test, this.#fileOf(test), namesOf(test));
    }
  }

  // The runner makes a timer right after it reads the timeout, and that timer is made to wait on.
  #extendTimeout(test) {
    const { timeout } = test;
    let isFound = false;
    const hook = createHook({
      init: this.#reporter.guarded((_id, type, _trigger, timer) => {
        if (isFound || type !== 'Timeout' || timer._idleTimeout !== timeout) return;
        // A hook that is disabled from inside still hears of the timer that is made below.
        isFound = true;
        hook.disable();
        const expire = timer._onTimeout;
        let isDue = false;
        const patient = patience.setTimeout(() => {
          isDue = true;
          if (!test.endTime) expire();
        }, timeout).unref();
        timer._onTimeout = () => {
          if (!isDue && !test.endTime) timer.refresh();
          else clearTimeout(patient);
        };
      }),
    });
    const get = () => {
      hook.enable();
      queueMicrotask(() => hook.disable());
      return timeout;
    };
    const set = (value) => defineProperty(test, 'timeout', { value, writable: true });
    defineProperty(test, 'timeout', { get, set, configurable: true, enumerable: true });
  }

  #failing(test, error) {
    const owner = test.hookType ? test.parentTest : test;
    if (test.error || mayFail(test) || test.constructor.name === 'FileTest') return;
    if (error?.failureType === 'subtestsFailed' || (isTest(test) && test.parent?.error)) return;
    let id = this.#reporter.current ?? this.#reporter.id(this.#script);
    if (test.hookType === 'after' && owner === this.#root) {
      // It fails no test, and Node 24 lists it as a failure but exits with 0.
      id = this.#reporter.id(this.#script, ['after hook']);
      this.#finished(id, 'failed', { failure: describe(causeOf(error)) });
    } else if (owner?.parent && !test.hookType?.endsWith('Each')) {
      id = this.#id(owner);
    }
    this.#show(causeOf(error), id, placeOf(test));
  }

  // One error is passed on from a hook or from the process to each test that it fails.
  #show(error, id, place) {
    if (this.#shown.has(error) || this.#shown.has(id)) return;
    this.#shown.add(error).add(id);
    this.#reporter.failed(error, id, place);
  }

  // The outcome is not final until the runner has looked at the subtests.
  #ending(test) {
    this.#reporter.end(test, test.passed && !test.skipped && !mayFail(test));
    // A later test may throw the same value from another place.
    if (isTest(test) && test.error?.failureType !== 'hookFailed') this.#shown.clear();
    // Subtests that it cancels end after it, and are reported before it.
    const parent = this.#unsettled.indexOf(test.parent);
    this.#unsettled.splice(parent < 0 ? this.#unsettled.length : parent, 0, test);
    queueMicrotask(this.#reporter.guarded(() => this.#settle()));
  }

  #settle() {
    for (const test of this.#unsettled.splice(0)) this.#finish(test);
  }

  #finish(test) {
    const isSuite = test.constructor.name === 'Suite';
    if (!test.parent || this.#reported.has(test) || isUnselected(test)) return;
    if (!isSuite && !isTest(test)) return;
    if (test.skipped || test.isTodo || (test.expectFailure && test.passed)) {
      const isWanted = !this.#wanted || leadsTo(this.#wanted, test);
      if (!isSuite && isWanted) this.#report(test, 'skipped');
    } else if (test.passed) {
      if (!isSuite) this.#report(test, 'passed');
    } else if (!isSuite || test.error?.failureType !== 'subtestsFailed') {
      this.#report(test, 'failed', describe(causeOf(test.error)));
    }
  }

  // A test that ends the process has not passed, whatever the exit code.
  #reportUnfinished(parent, code) {
    for (const test of parent.subtests) {
      if (!isTest(test)) {
        this.#reportUnfinished(test, code);
      } else if (test.startTime && !this.#reported.has(test) && !test.skipped && !isUnselected(test)) {
        this.#report(test, 'failed', `the process exited with code ${code} before the test ended`);
      }
    }
  }

  #report(test, outcome, failure) {
    this.#reported.add(test);
    const ms = test.startTime && test.endTime ? Number(test.endTime - test.startTime) / 1e6 : undefined;
    this.#finished(this.#id(test), outcome, { ms, failure });
  }

  #finished(id, outcome, details) {
    this.#hasFailedTest ||= outcome === 'failed';
    this.#reporter.finished(id, outcome, details);
  }
}

/**
 * Follows node:test, which has been loaded or is expected.
 * @param {object} reporter
 * @param {boolean} isFile Whether the process was started as a file of tests.
 */
function install(reporter, isFile) {
  const run = new Run(reporter);
  const onExit = reporter.guarded((code) => run.exiting(process.exitCode ?? code, isFile));
  const listen = () => {
    reporter.isLoading = true;
    process.on('uncaughtExceptionMonitor', reporter.guarded((error) => run.uncaught(error)));
    process.on('exit', onExit);
  };
  // The class is not exported, but each test is an async resource, and the first is the root.
  const hook = createHook({
    init: reporter.guarded((_id, type, _trigger, resource) => {
      if (type !== 'Test' || typeof resource.postRun !== 'function') return;
      hook.disable();
      // Another runner's test may use node:test, for its mocks or as its subject.
      if (reporter.current !== null) return;
      if (!isFile) listen();
      run.watch(resource);
    }),
  }).enable();
  if (isFile) {
    reporter.event('started', 'node:test');
    listen();
  }
}

module.exports = { install };
