// Reports Vitest's results, from its main process. `vitest_worker.cjs` has the errors.
'use strict';

const { assign, describe, takeSelection } = require('./reporting.cjs');

// Tells the workers that they need not report results.
const REPORTED_VARIABLE = 'CASEBOOK_VITEST';

/**
 * Hears of each new property `key` on an object of a realm. Vitest's objects are made inside ES
 * modules, and this is the one way to them that needs neither a loader nor a setting.
 * @param {object} realm The global object.
 * @param {string} key
 * @param {(object: object, value: unknown) => void} listener
 * @returns {() => void} Stops listening.
 */
function onAssignment(realm, key, listener) {
  const { prototype } = realm.Object;
  Object.defineProperty(prototype, key, {
    configurable: true,
    set(value) {
      assign(this, key, value);
      listener(this, value);
    },
  });
  return () => void delete prototype[key];
}

/**
 * The names of a test or suite, from the outermost suite in.
 * @param {object} task
 * @returns {string[]}
 */
function namesOf(task) {
  const names = [];
  for (let one = task; one && !('filepath' in one); one = one.suite) names.unshift(one.name);
  return names;
}

/** Gives each task one result. */
class Results {
  #reporter;
  #reported = new Set();
  #countsExpectedFailures;

  constructor(reporter, version = '') {
    this.#reporter = reporter;
    // Earlier versions count an expected failure as passed.
    this.#countsExpectedFailures = !/^([0-3]\.|4\.0\.)/.test(version);
  }

  /** Reports a test, or what a suite or file holds, as far as that has not been done. */
  report(task, pattern) {
    for (const child of task.tasks ?? []) this.report(child, pattern);
    const { state, errors, duration, retryCount } = task.result ?? {};
    const isTest = task.type !== 'suite';
    let outcome;
    if (state === 'fail') {
      if (isTest || errors?.length > 0) outcome = 'failed';
    } else if (isTest && state === 'pass') {
      outcome = task.fails && this.#countsExpectedFailures ? 'skipped' : 'passed';
    } else if (isTest && [state, task.mode].some((one) => one === 'skip' || one === 'todo')) {
      if (!pattern || namesOf(task).join(' ').match(pattern)) outcome = 'skipped';
    }
    if (!outcome || this.#reported.has(task.id)) return;
    this.#reported.add(task.id);
    // The errors of earlier attempts are kept too.
    const error = retryCount > 0 ? errors?.at(-1) : errors?.[0];
    this.#reporter.finished(this.#reporter.id((task.file ?? task).filepath, namesOf(task)), outcome, {
      ms: duration,
      failure: outcome === 'failed' && error ? describe(error) : undefined,
      retried: retryCount > 0,
    });
  }
}

// To Vitest a path is any part of one, so `a.test.js` also selects `old/data.test.js`.
function narrowFiles({ specifications }, isSelected, reporter) {
  const find = specifications.getRelevantTestSpecifications;
  const narrow = reporter.guarded((all) => {
    const selected = all.filter(({ moduleId }) => isSelected(moduleId));
    if (selected.length === 0) {
      reporter.event('none_ran', "Vitest's `include` and `exclude` leave no test file there; check `test`");
    }
    return selected;
  });
  specifications.getRelevantTestSpecifications = (...all) =>
    find.apply(specifications, all).then((found) => narrow(found) ?? found);
}

function watch(vitest, reporter) {
  const isSelected = takeSelection();
  let results = new Results(reporter, vitest.version);
  const patternFor = (task) => {
    const project = vitest.projects?.find((one) => one.name === (task.file?.projectName ?? ''));
    return vitest.configOverride?.testNamePattern ?? (project ?? vitest).config.testNamePattern;
  };
  const take = reporter.guarded((name, subject, errors) => {
    if (name === 'onInit' && isSelected) {
      narrowFiles(vitest, isSelected, reporter);
    } else if (name === 'onTestRunStart') {
      results = new Results(reporter, vitest.version);
    } else if (name === 'onTestCaseResult') {
      results.report(subject.task, patternFor(subject.task));
    } else if (name === 'onTestRunEnd') {
      for (const { task } of subject) results.report(task, patternFor(task));
      const unfinished = subject.find(({ task }) => /^(run|queued)$/.test(task.result?.state));
      for (const error of errors) {
        const file = error?.VITEST_TEST_PATH ?? unfinished?.task.filepath;
        const failure = `${error?.type ?? 'Unhandled Error'}: ${describe(error)}`;
        if (!vitest.config.dangerouslyIgnoreUnhandledErrors) {
          reporter.finished(reporter.id(file), 'failed', { failure });
        }
      }
    }
  });
  const { report } = vitest;
  vitest.report = function (...all) {
    take(...all);
    return report.apply(this, all);
  };
  // Before version 3 it has none of these events.
  if (Number.parseInt(vitest.version, 10) >= 3) process.env[REPORTED_VARIABLE] = 'reported';
  reporter.event('started', 'vitest');
}

/**
 * Waits for the `Vitest` object, whose parts each keep it as they are made.
 * @param {object} reporter
 */
function install(reporter) {
  reporter.isLoading = true;
  const found = reporter.guarded((_part, vitest) => {
    if (typeof vitest?.report !== 'function') return;
    stop();
    watch(vitest, reporter);
  });
  const stop = onAssignment(globalThis, 'vitest', found);
}

module.exports = { REPORTED_VARIABLE, Results, install, namesOf, onAssignment };
