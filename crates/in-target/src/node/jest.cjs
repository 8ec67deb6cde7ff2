// Reports Jest's results. Its main process has them all, and whichever runs a file has the errors.
'use strict';

const { assign, describe } = require('./reporting.cjs');
const { lendTimers } = require('./patience.cjs');

const RETRY_TIMES = Symbol.for('RETRY_TIMES');
const OUTCOMES = { passed: 'passed', failed: 'failed' };

// A test may mock this.
const { defineProperty } = Object;

// The settings of the run, in its main process only.
let settings = null;
// The file that ran last in this thread, until Jest has its results.
let latest = null;

function namesOf(block) {
  const names = [];
  for (let one = block; one.parent; one = one.parent) names.unshift(one.name);
  return names;
}

function testsIn(block) {
  return block.children.flatMap((child) => (child.children ? testsIn(child) : [child]));
}

// Jest makes an error where a test is declared, to have a place for a timeout.
function placeOf(error, declared, file) {
  const marker = declared?.asyncError;
  if (error?.stack || !marker) return undefined;
  // Reading a stack fixes its first line, and Jest has yet to give this error its message.
  const stack = String(marker.stack);
  const frames = stack.slice(stack.indexOf('\n'));
  defineProperty(marker, 'stack', {
    configurable: true,
    get: () => `${marker.name}: ${marker.message}${frames}`,
    set: (value) => assign(marker, 'stack', value),
  });
  const [, rest] = frames.split(`${file}:`);
  const [, line, column] = /^(\d+):(\d+)/.exec(rest) ?? [];
  return line && { file, line: Number(line), column: Number(column) };
}

const thrownOf = (entry) => (Array.isArray(entry) ? (entry[0] ?? entry[1]) : entry);
const withoutStack = (text) => String(text ?? '').split(/\n\s+at /)[0];

/** Follows the events of jest-circus in one file. */
class TestFile {
  #reporter;
  #global;
  #startsConcurrentEarly;
  #state = null;
  #running = new Set();
  #shown = new Set();
  // The first error of each test's latest attempt, until it is known to be the last attempt.
  #held = new Map();
  #failedSetUp = null;
  // The test whose turn has come, until it starts or is skipped.
  #announced = null;

  constructor(reporter, path, global, startsConcurrentEarly) {
    this.#reporter = reporter;
    this.path = path;
    this.#global = global;
    this.#startsConcurrentEarly = startsConcurrentEarly;
  }

  take(event, state) {
    const { test, hook, error } = event;
    this.#state = state;
    switch (event.name) {
      case 'run_describe_start':
        // Jest 29 starts every concurrent test with the file, and only awaits it in its turn.
        if (this.#startsConcurrentEarly && !event.describeBlock.parent) {
          const early = testsIn(event.describeBlock).filter((one) => one.concurrent);
          for (const one of early) this.#begin(one);
        }
        break;
      case 'test_start':
        this.#announced = test;
        if (this.#reporter.skips(this.path, namesOf(test))) test.mode = 'skip';
        break;
      case 'test_started':
        this.#start(test);
        break;
      // An older Jest has no `test_started`, and sends `test_start` for skipped tests too.
      case 'hook_start':
      case 'test_fn_start':
        if (this.#announced) this.#start(this.#announced);
        break;
      case 'hook_failure':
        if (test) this.#fail(test, error, hook);
        else if (hook.type === 'beforeAll') this.#failedSetUp = { error, hook };
        else this.failOutside(error, hook);
        break;
      case 'test_fn_failure':
        this.#fail(test, error, test);
        break;
      case 'error':
        if (state.unhandledErrors.includes(error)) this.failOutside(error);
        else for (const one of this.#running) if (one.errors.includes(error)) this.#fail(one, error, one);
        break;
      case 'test_done':
        if (this.#announced === test) this.#start(test);
        if (test.errors.length > 0) this.#fail(test, thrownOf(test.errors[0]), test);
        this.#end(test, test.errors.length === 0 && !test.failing);
        break;
      case 'test_skip':
      case 'test_todo':
        this.#end(test);
        break;
      case 'run_finish':
        for (const one of testsIn(state.rootDescribeBlock)) {
          if (one.errors.length > 0 && this.#held.has(one)) this.#show(one);
        }
        if (state.unhandledErrors.length > 0) this.failOutside(thrownOf(state.unhandledErrors[0]));
        break;
    }
  }

  failOutside(error, hook) {
    if (this.#shown.has(this)) return;
    this.#shown.add(this);
    this.#reporter.failed(error, this.#reporter.id(this.path), placeOf(error, hook, this.path));
  }

  /** Jest has no results for a file that ends the process, so they are taken from its state. */
  reportCutShort(code) {
    const failure = `the process exited with code ${code} before the test ended`;
    if (this.#running.size === 0) {
      const before = `the process exited with code ${code} before the file's tests ended`;
      this.#reporter.finished(this.#reporter.id(this.path), 'failed', { failure: before });
    }
    for (const test of this.#state ? testsIn(this.#state.rootDescribeBlock) : []) {
      const id = this.#reporter.id(this.path, namesOf(test));
      if (this.#running.has(test)) {
        this.#reporter.finished(id, 'failed', { failure });
      } else if (test.status === 'done' && test.errors.length > 0) {
        this.#reporter.finished(id, 'failed', { failure: describe(thrownOf(test.errors[0])) });
      } else if (test.status === 'done') {
        this.#reporter.finished(id, 'passed', { ms: test.duration });
      }
    }
  }

  #start(test) {
    if (this.#announced === test) this.#announced = null;
    this.#begin(test);
    this.#held.delete(test);
    if (test.errors.length > 0) this.#inheritFailure(test);
  }

  #begin(test) {
    this.#running.add(test);
    this.#reporter.begin(test, this.path, namesOf(test));
  }

  #end(test, hasPassed = false) {
    if (this.#announced === test) this.#announced = null;
    this.#running.delete(test);
    this.#reporter.end(test, hasPassed);
  }

  // A `beforeAll` fails every test of its block, and is shown with the first.
  #inheritFailure(test) {
    if (this.#failedSetUp) {
      this.#held.set(test, { ...this.#failedSetUp, declared: this.#failedSetUp.hook });
      if (!this.#isInRetriedBlock(test)) this.#show(test);
    } else {
      this.#shown.add(test);
    }
    this.#failedSetUp = null;
  }

  #isInRetriedBlock(test) {
    const retried = this.#state.describeRetryOptions;
    for (let block = test.parent; block; block = block.parent) if (retried?.has(block)) return true;
    return false;
  }

  #fail(test, error, declared) {
    if (!this.#held.has(test)) this.#held.set(test, { error, declared });
    const mayBeRetried = test.invocations <= Number.parseInt(this.#global[RETRY_TIMES], 10);
    if (!mayBeRetried && !this.#isInRetriedBlock(test)) this.#show(test);
  }

  #show(test) {
    if (this.#shown.has(test)) return;
    this.#shown.add(test);
    const { error, declared } = this.#held.get(test);
    const id = this.#reporter.id(this.path, namesOf(test));
    this.#reporter.failed(error, id, placeOf(error, declared, this.path));
  }
}

function wrapAdapter(adapter, reporter, startsConcurrentEarly) {
  const prepare = reporter.guarded((environment, path) => {
    const file = new TestFile(reporter, path, environment.global, startsConcurrentEarly);
    const take = reporter.guarded((event, state) => file.take(event, state));
    const own = environment.handleTestEvent;
    environment.handleTestEvent = function (event, state) {
      const result = own?.call(this, event, state);
      // An environment may change the outcome, so it has the first word.
      if (typeof result?.then === 'function') return result.then(() => take(event, state));
      take(event, state);
      return result;
    };
    reporter.isLoading = true;
    latest = file;
    return file;
  });
  const close = reporter.guarded((file, ...thrown) => {
    if (thrown.length > 0) file.failOutside(thrown[0]);
    file.hasEnded = true;
    reporter.endAll();
    reporter.isLoading = true;
  });
  return (...all) => {
    const [, , environment, , path] = all;
    const file = reporter.current === null && prepare(environment, path);
    if (!file) return adapter(...all);
    const restore = reporter.canPause && reporter.guarded(lendTimers)(environment.global);
    const results = adapter(...all);
    if (restore) restore();
    // With `await`, this function would be in the stack that Jest prints.
    return results.then(
      (result) => {
        close(file);
        return result;
      },
      (error) => {
        close(file, error);
        throw error;
      },
    );
  };
}

function reportFile(reporter, result) {
  const path = result.testFilePath;
  const pattern = settings.testNamePattern && new RegExp(settings.testNamePattern, 'i');
  for (const test of result.testResults) {
    const outcome = OUTCOMES[test.status] ?? 'skipped';
    const names = [...test.ancestorTitles, test.title];
    if (outcome === 'skipped' && pattern && !pattern.test(names.join(' '))) continue;
    reporter.finished(reporter.id(path, names), outcome, {
      ms: test.duration ?? undefined,
      failure: outcome === 'failed' ? withoutStack(test.failureMessages?.[0]) : undefined,
      retried: test.invocations > 1,
    });
  }
  const error = result.testExecError;
  if (error) {
    // A set-up file fails before the events begin. Only without workers is this the very error.
    if (settings.maxWorkers === 1 && latest?.path !== path) reporter.failed(error, reporter.id(path));
    const failure = withoutStack(error.message ? describe(error) : (error.stack ?? error));
    reporter.finished(reporter.id(path), 'failed', { failure });
  }
  if (latest?.path === path) latest = null;
}

// Jest's exports are getters that cannot be redefined.
function replaceExport(module, name, wrap) {
  const value = { value: wrap(module.exports[name]), enumerable: true, writable: true };
  const all = Object.getOwnPropertyDescriptors(module.exports);
  module.exports = Object.defineProperties({}, { ...all, [name]: value });
}

function watchSettings(module, reporter) {
  const start = reporter.guarded(() => {
    reporter.isLoading = true;
    reporter.event('started', 'jest');
  });
  const keep = reporter.guarded((configs) => {
    if (!settings) {
      process.on('exit', reporter.guarded((code) => latest && !latest.hasEnded && latest.reportCutShort(code)));
    }
    settings = configs.globalConfig;
  });
  replaceExport(module, 'readConfigs', (readConfigs) => (...all) => {
    if (reporter.current !== null) return readConfigs(...all);
    start();
    return Promise.resolve(readConfigs(...all)).then((configs) => {
      keep(configs);
      return configs;
    });
  });
}

function watchResults(module, reporter) {
  const report = reporter.guarded((result) => settings && reportFile(reporter, result));
  replaceExport(module, 'addResult', (addResult) => (totals, result) => {
    report(result);
    return addResult(totals, result);
  });
}

/**
 * One of Jest's modules is about to load.
 * @param {NodeJS.Module} module
 * @param {object} reporter
 * @returns {() => void} To be called once it has.
 */
function loading(module, reporter) {
  return () => {
    const is = (pattern) => pattern.test(module.id);
    if (is(/jest-config.build.index\.js$/)) {
      watchSettings(module, reporter);
    } else if (is(/test-result.build.index\.js$/)) {
      watchResults(module, reporter);
    } else if (is(/testWorker\.js$/)) {
      reporter.isLoading = true;
    } else if (typeof module.exports === 'function') {
      // Jest 27 exports the adapter itself.
      module.exports = wrapAdapter(module.exports, reporter, true);
    } else {
      replaceExport(module, 'default', (own) => wrapAdapter(own, reporter, is(/jestAdapter\.js$/)));
    }
  };
}

module.exports = { loading };
