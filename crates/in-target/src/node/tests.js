// Runs inside a test file's process before its first line, and hears of each result from node:test.
(hooks, binding) => {
  const state = { thrown: new Map(), hasBegun: false };
  Object.defineProperty(globalThis, Symbol.for('casebook.tests'), { value: state });
  const send = globalThis[binding];
  delete globalThis[binding];
  // A test may mock these.
  const { stringify } = JSON;
  const { round } = Math;
  const MAX_FAILURE = 2000;
  const reported = new WeakSet();

  // The adapter knows this pause by the function's name.
  function casebookTestFailed(error, place) {
    debugger;
  }

  const mayFail = (test) => Boolean(test) && (test.isTodo || test.expectFailure || mayFail(test.parent));

  // The runner wraps what a test threw, once for each hook on the way.
  const causeOf = (error) => {
    if (error?.code !== 'ERR_TEST_FAILURE') return error;
    if (error.failureType === 'testCodeFailure' || error.cause !== error.message) return causeOf(error.cause);
    return Object.assign(new Error(error.message), { name: error.failureType });
  };

  const describe = (error) => {
    try {
      return String(error).slice(0, MAX_FAILURE);
    } catch {
      return 'a value that has no text';
    }
  };

  const report = (test, outcome, failure) => {
    reported.add(test);
    const names = [];
    for (let one = test; one.parent; one = one.parent) names.unshift(one.name);
    const ms = test.startTime && test.endTime ? round(Number(test.endTime - test.startTime) / 1e6) : undefined;
    send(stringify({ id: names.join(' > ') || '<anonymous>', outcome, ms, failure }));
  };

  // Node 20 skips a test that was not selected, and later versions mark it as passed.
  const isUnselected = (test) =>
    test.filtered || (test.skipped && /^test name does not match pattern$|^'only' option not set$/.test(test.message));

  const finish = (test) => {
    if (!test.parent || reported.has(test) || isUnselected(test)) return;
    const isSuite = test.constructor.name !== 'Test';
    if (test.skipped || test.isTodo || (test.expectFailure && test.passed)) {
      if (!isSuite) report(test, 'skipped');
    } else if (test.passed) {
      if (!isSuite) report(test, 'passed');
    } else if (!isSuite || test.error?.failureType !== 'subtestsFailed') {
      report(test, 'failed', describe(causeOf(test.error)));
    }
  };

  // A test that ends the process has not passed, whatever the exit code.
  const reportUnfinished = (parent, code) => {
    for (const test of parent.subtests) {
      if (test.constructor.name !== 'Test') reportUnfinished(test, code);
      else if (test.startTime && !reported.has(test) && !test.skipped && !isUnselected(test)) {
        report(test, 'failed', `the process exited with code ${code} before the test ended`);
      }
    }
  };

  const watch = (root) => {
    const prototype = Object.getPrototypeOf(root);
    const { fail, postRun, runInAsyncScope } = prototype;
    // The body of a suite runs this way too, but only to declare its tests.
    prototype.runInAsyncScope = function (...all) {
      state.hasBegun ||= this.constructor.name !== 'Suite';
      if (state.hasBegun) delete prototype.runInAsyncScope;
      return runInAsyncScope.apply(this, all);
    };
    prototype.fail = function (error) {
      if (!this.error && !mayFail(this)) {
        if (this.hookType === 'after' && this.parentTest === root) {
          // It fails no test, and Node 24 lists it as a failure but exits with 0.
          send(stringify({ id: 'after hook', outcome: 'failed', failure: describe(causeOf(error)) }));
        }
        casebookTestFailed(causeOf(error), this.loc);
      }
      return fail.call(this, error);
    };
    prototype.postRun = function (...all) {
      const result = postRun.apply(this, all);
      finish(this);
      // A later test may throw the same value from another place.
      if (this.constructor.name === 'Test' && this.parent?.concurrency === 1) state.thrown.clear();
      return result;
    };
    process.on('exit', (code) => reportUnfinished(root, code));
  };

  // The class is not exported, but each test is an async resource, and the first is the root.
  const hook = hooks.createHook({
    init(_id, type, _trigger, resource) {
      if (type !== 'Test' || typeof resource.postRun !== 'function') return;
      hook.disable();
      watch(resource);
    },
  }).enable();
  process.on('uncaughtExceptionMonitor', (error) => {
    // The adapter blames the file for it, if the process fails and no test has.
    send(stringify({ id: '', outcome: 'failed', failure: describe(error) }));
    casebookTestFailed(error);
  });
}
