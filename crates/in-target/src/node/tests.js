// Runs inside a test file's process before its first line, and hears of each result from node:test.
(hooks) => {
  const state = { passed: 0, failed: 0, skipped: 0, thrown: new Map() };
  Object.defineProperty(globalThis, Symbol.for('casebook.tests'), { value: state });

  // The adapter knows these pauses by the functions' names.
  function casebookTestsEnded() {
    debugger;
  }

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

  const watch = (prototype) => {
    const { fail, postRun } = prototype;
    const counted = new WeakSet();
    prototype.fail = function (error) {
      if (!this.error && !mayFail(this)) casebookTestFailed(causeOf(error), this.loc);
      return fail.call(this, error);
    };
    prototype.postRun = function (...all) {
      const result = postRun.apply(this, all);
      if (this.parent && this.constructor.name === 'Test' && !counted.has(this)) {
        counted.add(this);
        // From Node 22 on, a test that a filter leaves out is marked as passed.
        const isLeftOut = this.skipped || this.isTodo || this.filtered;
        state[isLeftOut ? 'skipped' : this.passed ? 'passed' : 'failed']++;
        // A later test may throw the same value from another place.
        if (this.parent.concurrency === 1) state.thrown.clear();
      }
      return result;
    };
  };

  // The class is not exported, but each test is an async resource, and the first is the root.
  const hook = hooks.createHook({
    init(_id, type, _trigger, resource) {
      if (type !== 'Test' || typeof resource.postRun !== 'function') return;
      hook.disable();
      watch(Object.getPrototypeOf(resource));
    },
  }).enable();
  process.on('exit', casebookTestsEnded);
  process.on('uncaughtExceptionMonitor', (error) => casebookTestFailed(error));
}
