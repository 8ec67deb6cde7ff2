// Reports the results of whichever test runner the process turns out to use.
'use strict';

const Module = require('node:module');
const { isAbsolute, relative, sep } = require('node:path');
const { whenLoaded } = require('./builtins.cjs');

// Tells a child which test started it. Tests that such a child runs are part of that test.
const TEST_VARIABLE = 'CASEBOOK_TEST';
// The folder that the files in ids are relative to.
const PROJECT_VARIABLE = 'CASEBOOK_TEST_ROOT';
// The file or folder that was asked for, where a runner's own arguments cannot say just that.
const SELECTION_VARIABLE = 'CASEBOOK_TEST_PATH';
// Set for the process of a file of node:test, which may fail before it imports the runner.
const FILE_VARIABLE = 'CASEBOOK_TEST_FILE';

// Names a file that lists the ids of the only tests to run, as JSON.
const ONLY_VARIABLE = 'CASEBOOK_ONLY_TESTS';

const MAX_FAILURE = 2000;
// eslint-disable-next-line no-control-regex
const COLOUR = /\x1b\[[\d;]*m/g;
const RUNNER_MODULE =
  /[\\/](?:mocha[\\/]lib[\\/](?:mocha|runner|runnable|cli[\\/]collect-files)|(?:jest-config|@jest[\\/]test-result)[\\/]build[\\/]index|jest-runner[\\/]build[\\/]testWorker|jest-circus[\\/]build[\\/](?:runner|legacy-code-todo-rewrite[\\/]jestAdapter))\.c?js$/;
const VITEST_MAIN = /[\\/]vitest(?:\.mjs|[\\/]dist[\\/]cli\.js)?$/;
const VITEST_WORKER = /[\\/](?:vitest[\\/]dist[\\/]workers|tinypool[\\/]dist[\\/]entry)[\\/]/;
const NODE_TEST_MODULE = 'internal/test_runner/harness';

// A test may mock these.
const { defineProperty } = Object;
const { max, round } = Math;

let installed = null;

/** Knows which test is running, and passes on what a runner's file hears. */
class Reporter {
  /** The id of the running test, or of the suite that holds all of those that run at once. */
  current = process.env[TEST_VARIABLE] || null;
  /** Whether a runner has yet to begin the first test of a file. */
  isLoading = false;
  #observer;
  #project = process.env[PROJECT_VARIABLE];
  #running = new Map();
  #only = null;

  constructor(observer) {
    this.#observer = observer;
    const list = process.env[ONLY_VARIABLE];
    if (list && !this.current) this.#only = new Set(JSON.parse(require('node:fs').readFileSync(list, 'utf8')));
  }

  /** Whether casebook wants this test left out. */
  skips(file, names) {
    return this.#only?.has(this.id(file, names)) === false;
  }

  /** Whether casebook may hold the program for longer than a test's timeout. */
  get canPause() {
    return Boolean(this.#observer.canPause);
  }

  /** Returns `action` such that its exception becomes a gap, and never reaches the program. */
  guarded(action) {
    const observer = this.#observer;
    return function (...all) {
      try {
        return action.apply(this, all);
      } catch (error) {
        observer.send({ gap: `the results of the tests could not be read: ${describe(error)}` });
        return undefined;
      }
    };
  }

  /** Loads the file of a runner that has appeared, before its tests can change the folder. */
  load(name) {
    this.#project ??= process.cwd();
    return require(name);
  }

  /** `FILE::suite > name`, or as much of that as is known. */
  id(file, names = []) {
    const path = file && isAbsolute(file) ? relative(this.#project ?? '', file) : file;
    return [path, names.join(' > ')].filter(Boolean).join('::') || 'loading the tests';
  }

  event(kind, content) {
    this.#observer.send({ test: { [kind]: content } });
  }

  finished(id, outcome, { ms, failure, retried } = {}) {
    this.event('finished', {
      id,
      outcome,
      ms: ms >= 0 ? max(round(ms), 0) : undefined,
      failure: failure?.replace(COLOUR, '').trim().slice(0, MAX_FAILURE),
      retried: Boolean(retried),
    });
  }

  /** Shows the error that fails a test, while the scopes of its throw are still kept. */
  failed(error, id, place) {
    this.#observer.failed(error, id, place);
  }

  /** `test` is the runner's own object, which `end` is given too. */
  begin(test, file, names) {
    this.isLoading = false;
    this.#running.set(test, { file, names });
    this.#update();
  }

  end(test, hasPassed = false) {
    if (this.#running.delete(test)) this.#update(hasPassed);
  }

  endAll() {
    if (this.#running.size === 0) return;
    this.#running.clear();
    this.#update();
  }

  #update(hasPassed = false) {
    // Code cannot be put down to one of several tests that run at once, so their suite is named.
    let shared = null;
    for (const { file, names } of this.#running.values()) {
      if (!shared || shared.names.every((name, at) => name === names[at]) && shared.isOne) {
        shared = { file, names, isOne: true };
      } else {
        const differs = shared.names.findIndex((name, at) => name !== names[at]);
        shared = { file, names: differs < 0 ? shared.names : names.slice(0, differs) };
      }
    }
    if (this.current !== null) this.#observer.ended({ hasPassed, isIdle: !shared });
    this.current = shared && this.id(shared.file, shared.names);
    if (this.current !== null) this.#observer.began(this.current, shared);
  }
}

/**
 * What was thrown, as text.
 * @param {unknown} error
 * @returns {string}
 */
function describe(error) {
  try {
    // Runners pass errors between processes as plain objects.
    if (typeof error?.message !== 'string') return String(error);
    return [error.name, error.message].filter(Boolean).join(': ');
  } catch {
    return 'a value that has no text';
  }
}

/**
 * Gives `object` the property that an assignment would, had no setter been in the way.
 * @param {object} object
 * @param {PropertyKey} key
 * @param {unknown} value
 */
function assign(object, key, value) {
  defineProperty(object, key, { value, writable: true, enumerable: true, configurable: true });
}

/**
 * Takes the selection out of the environment, so that no other run of a runner has it.
 * @returns {((file: string) => boolean) | null} Whether a file is selected, unless all are.
 */
function takeSelection() {
  const path = process.env[SELECTION_VARIABLE];
  delete process.env[SELECTION_VARIABLE];
  return path ? (file) => file === path || file.startsWith(path + sep) : null;
}

// A wrapper of `require` would show in the program's stack traces, and this setter does not.
function watchModules(reporter) {
  const appears = reporter.guarded((module) => {
    const isMocha = /mocha[\\/]lib[\\/](cli[\\/])?[\w-]+\.c?js$/.test(module.id);
    const loaded = reporter.load(isMocha ? './mocha.cjs' : './jest.cjs').loading(module, reporter);
    defineProperty(module, 'loaded', {
      enumerable: true,
      configurable: true,
      get: () => false,
      set(value) {
        assign(module, 'loaded', value);
        if (value) reporter.guarded(loaded)();
      },
    });
  });
  defineProperty(Module.prototype, 'loaded', {
    configurable: true,
    set(value) {
      assign(this, 'loaded', value);
      if (!value && typeof this.id === 'string' && RUNNER_MODULE.test(this.id)) appears(this);
    },
  });
}

function watchNodeTest(reporter, isMainThread) {
  const { env } = process;
  const isFile = isMainThread && (env[FILE_VARIABLE] ?? (env.NODE_TEST_CONTEXT && 'yes')) === 'yes';
  const appears = reporter.guarded(() => reporter.load('./node_test.cjs').install(reporter, isFile));
  if (isFile) env[FILE_VARIABLE] = 'no';
  if (isFile) appears();
  else whenLoaded(NODE_TEST_MODULE, () => reporter.current === null && appears());
}

// Vitest is made of ES modules, so it is known by its script. A thread's is not yet set.
function watchVitest(reporter, isMainThread) {
  const script = process.argv[1] ?? '';
  if (isMainThread && VITEST_MAIN.test(script)) {
    reporter.load('./vitest.cjs').install(reporter);
  } else if (process.env.VITEST === 'true' && (!isMainThread || VITEST_WORKER.test(script))) {
    reporter.isLoading = isMainThread;
    reporter.load('./vitest_worker.cjs').install(reporter);
  }
}

/**
 * Watches this process or thread for a test runner.
 * @param {{
 *   send(message: object): void,
 *   began(id: string, subject: {file: string, names: string[], isOne?: boolean}): void,
 *   ended(ending: {hasPassed: boolean, isIdle: boolean}): void,
 *   failed(error: unknown, id: string, place?: {file: string, line: number, column: number}): void,
 *   canPause?: boolean,
 * }} observer
 * @returns {Reporter}
 */
function install(observer) {
  const reporter = new Reporter(observer);
  installed = reporter;
  if (reporter.current !== null) return reporter;
  reporter.guarded(() => {
    const { isMainThread } = require('node:worker_threads');
    watchModules(reporter);
    watchNodeTest(reporter, isMainThread);
    watchVitest(reporter, isMainThread);
  })();
  return reporter;
}

/**
 * Reports a file of tests whose own process had no chance to.
 * @param {string} file
 * @param {string} signal
 */
function reportKilled(file, signal) {
  installed?.finished(installed.id(file), 'failed', { failure: `its process was ended by ${signal}` });
}

module.exports = { FILE_VARIABLE, assign, describe, install, reportKilled, takeSelection };
