// Reports Mocha's results. With `--parallel` its main process has them, and a worker the errors.
'use strict';

const { readFileSync } = require('node:fs');
const { basename, resolve } = require('node:path');
const { describe, takeSelection } = require('./reporting.cjs');
const { durationOf, lendTimers } = require('./patience.cjs');

// The selected files, as a JSON list, for when the project's settings name none of them.
const FILES_VARIABLE = 'CASEBOOK_TEST_FILES';
const DECLARES_TESTS = /^\s*(describe|context|suite|it|specify|test)(\.\w+)?\s*\(/m;
const DECLARES_HOOKS = /^(before|after)(Each)?\s*\(/m;

const isWorker = /mocha[\\/]lib[\\/]nodejs[\\/]worker\.c?js$/.test(process.argv[1]);
const needsLoader = (file) => !/\.[cm]?js$/.test(file);
const isHook = (runnable, kind) => runnable.type === 'hook' && runnable.title.startsWith(`"${kind}`);

/** Follows the events of one of Mocha's runners. */
class Run {
  #reporter;
  // The events are a worker's, replayed.
  #isReplay;
  #test = null;
  #hasResult = false;
  #shown = new Set();

  constructor(reporter, runner) {
    this.#reporter = reporter;
    this.#isReplay = Boolean(runner.isParallelMode?.());
    reporter.event('started', 'mocha');
  }

  take(name, runnable, error) {
    switch (name) {
      case 'test':
        this.#leave();
        this.#test = runnable;
        this.#hasResult = false;
        if (!this.#isReplay) this.#reporter.begin(runnable, runnable.file, runnable.titlePath());
        break;
      // Mocha says `test end` before it runs `afterEach`, so a test lasts until the next thing.
      case 'hook':
        if (isHook(runnable, 'after all')) this.#leave();
        break;
      case 'suite':
      case 'suite end':
        this.#leave();
        break;
      case 'end':
        this.#leave();
        this.#reporter.isLoading = isWorker;
        break;
      case 'pass':
        this.#finish(runnable, 'passed');
        break;
      case 'pending':
        this.#finish(runnable, 'skipped');
        break;
      case 'fail':
        this.#fail(runnable, error);
        break;
    }
  }

  exiting(code) {
    if (!this.#test || this.#hasResult || this.#isReplay) return;
    this.#finish(this.#test, 'failed', `the process exited with code ${code} before the test ended`);
  }

  #leave() {
    this.#reporter.end(this.#test, this.#test?.state === 'passed');
    this.#test = null;
  }

  // A hook's title selects nothing, so it is known by the test that it stopped, or by its suite.
  #id(runnable) {
    if (runnable.type === 'test') return this.#reporter.id(runnable.file, runnable.titlePath());
    if (this.#test && isHook(runnable, 'before each')) return this.#id(this.#test);
    const file = runnable.file ?? runnable.ctx?.currentTest?.file ?? this.#test?.file;
    return this.#reporter.id(file, runnable.titlePath().slice(0, -1));
  }

  #fail(runnable, error) {
    const subject = this.#test ?? runnable;
    if (!this.#isReplay && !this.#shown.has(subject)) {
      this.#shown.add(subject);
      this.#reporter.failed(error, this.#id(runnable));
    }
    const where = runnable.type === 'hook' ? `${runnable.title}: ` : '';
    this.#finish(runnable, 'failed', where + describe(error));
  }

  #finish(runnable, outcome, failure) {
    if (runnable === this.#test || isHook(runnable, 'before each')) this.#hasResult = true;
    if (isWorker) return;
    const retried = runnable.type === 'test' && runnable.currentRetry() > 0;
    this.#reporter.finished(this.#id(runnable), outcome, { ms: runnable.duration, failure, retried });
  }
}

function dropUnwanted(suite, reporter) {
  const wanted = suite.tests.filter((test) => !reporter.skips(test.file, test.titlePath()));
  if (wanted.length < suite.tests.length) suite.tests = wanted;
  for (const inner of suite.suites) dropUnwanted(inner, reporter);
}

function watchRunner(Runner, reporter) {
  const runs = new WeakMap();
  let latest;
  const take = reporter.guarded((runner, name, runnable, error) => {
    // A run inside a test is that test's own business.
    if (name === 'start' && reporter.current === null) {
      if (!latest) process.on('exit', reporter.guarded((code) => latest.exiting(code)));
      dropUnwanted(runner.suite, reporter);
      latest = new Run(reporter, runner);
      runs.set(runner, latest);
    }
    runs.get(runner)?.take(name, runnable, error);
    // Mocha has printed its counts, and a worker that dies later is not among them.
    if (name === 'end') runs.delete(runner);
  });
  const { emit } = Runner.prototype;
  const value = function (...all) {
    take(this, ...all);
    return emit.apply(this, all);
  };
  Object.defineProperty(Runner.prototype, 'emit', { value, writable: true, configurable: true });
}

function watchLoading(Mocha, reporter) {
  const { loadFilesAsync } = Mocha.prototype;
  let file;
  const start = reporter.guarded((mocha) => {
    reporter.event('started', 'mocha');
    mocha.suite.on('pre-require', (_global, path) => (file = path));
  });
  const fail = reporter.guarded((error) => {
    reporter.failed(error, reporter.id(file));
    if (!isWorker) reporter.finished(reporter.id(file), 'failed', { failure: describe(error) });
  });
  reporter.isLoading = true;
  Mocha.prototype.loadFilesAsync = function (...all) {
    if (reporter.current !== null) return loadFilesAsync.apply(this, all);
    start(this);
    return loadFilesAsync.apply(this, all).catch((error) => {
      fail(error);
      throw error;
    });
  };
}

// Mocha adds the files on its command line to those in its settings, so it cannot select any.
function collectSelected(collect, options, reporter) {
  // Not before now, since the first process may only start another with Node's flags.
  const isSelected = takeSelection();
  const named = JSON.parse(process.env[FILES_VARIABLE] ?? '[]');
  delete process.env[FILES_VARIABLE];
  if (!isSelected) return collect(options);
  const narrow = reporter.guarded((all) => {
    const first = (options.file ?? []).map((file) => resolve(file));
    // Settings often list a file of set-up among the tests.
    const isSetUp = (file) => {
      if (first.includes(file)) return true;
      const code = readFileSync(file, 'utf8');
      return !DECLARES_TESTS.test(code) && (DECLARES_HOOKS.test(code) || !/[._-](test|spec)\./.test(file));
    };
    const files = all.filter((file) => file !== __filename && (isSelected(file) || isSetUp(file)));
    if (files.some(isSelected)) return files;
    // Settings that run only built files have no loader for their sources.
    const own = all.filter((file) => file !== __filename);
    if (own.length > 0 && !own.some(needsLoader) && named.some(needsLoader)) {
      reporter.event('none_ran', "Mocha's settings run only plain JavaScript; give the built file as `test`");
      return [];
    }
    return [...files, ...named];
  });
  // It exits if it finds no file at all.
  const found = collect({ ...options, spec: [...options.spec, __filename] });
  const files = narrow(found.files ?? found) ?? named;
  return found.files ? { ...found, files } : files;
}

function narrowFiles(module, reporter) {
  const collect = module.exports;
  module.exports = (options) => collectSelected(collect, options, reporter);
}

// Mocha also fails a test that has ended, if it took longer than its timeout.
function capDurations(Runnable) {
  const durations = new WeakMap();
  Object.defineProperty(Runnable.prototype, 'duration', {
    configurable: true,
    get() {
      return durations.get(this);
    },
    set(ms) {
      durations.set(this, durationOf(ms, this.timeout()));
    },
  });
}

/**
 * One of Mocha's modules is about to load.
 * @param {NodeJS.Module} module
 * @param {object} reporter
 * @returns {() => void} To be called once it has.
 */
function loading(module, reporter) {
  const [name] = basename(module.id).split('.');
  if (reporter.current !== null) return () => {};
  if (name === 'mocha') return () => watchLoading(module.exports, reporter);
  if (name === 'runner') return () => watchRunner(module.exports, reporter);
  if (name === 'collect-files') return () => narrowFiles(module, reporter);
  if (!reporter.canPause) return () => {};
  const restore = lendTimers(globalThis);
  return () => {
    restore();
    capDurations(module.exports);
  };
}

module.exports = { loading };
