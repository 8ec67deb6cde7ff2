// Takes V8's counts of the blocks that each test has run. casebook's adapter turns them into lines.
//
// Taking the counts resets them, so each take is a window on the run. A test has one, or one for
// each of its steps.
'use strict';

const { Asides } = require('./asides.cjs');
const { call, shared } = require('./session.cjs');
const { Steps } = require('./steps.cjs');

const uptime = process.uptime.bind(process);

// The windows from before a test that are kept, for a test that only looks at what they made.
const SET_UP_WINDOWS = 4;
// Without a focus, the tests have steps until they have had this many.
const UNFOCUSED_STEPS = 40;
// The steps of the focus may take this long.
const STEP_SECONDS = 1;
// With a focus, other tests are left out while takes have had more than this much of the time.
const NEIGHBOURS_SHARE = 0.3;

const MAX_SIDE = 2000;

const RUNNER = /\/node_modules\/(\.bin\/)?(jest|jest-worker|_?mocha|tinypool|vitest)(\/|$)/;
const OTHER_TAKERS = /\/(collect-v8-coverage|@vitest\/coverage-v8)\//;
const SHARED_COUNTS = "the run's own V8 coverage is incomplete under `why`, so a threshold of coverage may fail";

class Coverage {
  #isStarted = false;
  #windows = [];
  #setUp = [];
  /** The test, while any runs. */
  #test = null;
  /** Its file and its suites. */
  #file = null;
  #suite = null;
  /** Several tests run at once, so the counts are those of them all. */
  #isMixed = false;
  #isLeftOut = false;
  /** The counts still hold a test that was left out. */
  #hasLeftovers = false;
  #hasNewScript = true;
  #hasFailed = false;
  #hasToldOfSharing = false;
  #stepCount = 0;
  #stepSeconds = 0;
  #takeSeconds = 0;
  #asides;
  #steps;
  #tunnel;
  #throws;
  #stories;
  #focus;

  /**
   * @param {import('./tunnel.cjs').Tunnel} tunnel
   * @param {import('./throws.cjs').Throws} throws
   * @param {import('./stories.cjs').Stories | null} stories
   * @param {string | null} [focus] Part of the id of the test that matters.
   */
  constructor(tunnel, throws, stories, focus) {
    this.#tunnel = tunnel;
    this.#throws = throws;
    this.#stories = stories;
    this.#focus = focus && plain(focus);
    this.#asides = new Asides(tunnel, throws);
    this.#steps = new Steps(tunnel, () => this.#step());
    tunnel.scriptTakers.push(() => {
      this.#hasNewScript = true;
      this.#start();
    });
    if (process.env.NODE_V8_COVERAGE) this.#tellOfSharing();
    // A runner's own code is spared. Its first file is a test's or one of settings, whose top level does not matter.
    if (!RUNNER.test(process.argv[1] ?? '')) this.#start();
  }

  /**
   * @param {string} test
   * @param {{file: string, names: string[], isOne?: boolean}} subject
   */
  began(test, { file, names, isOne }) {
    const isFocus = Boolean(this.#focus) && plain(test).includes(this.#focus);
    const isFirst = this.#test === null;
    const wasMixed = this.#isMixed;
    this.#test = test;
    this.#isMixed ||= !isOne;
    if (isFirst) {
      this.#isLeftOut = Boolean(this.#focus) && !isFocus && this.#takeSeconds > NEIGHBOURS_SHARE * uptime();
      this.#beginAlone(file, names.slice(0, -1).join('\n'));
    } else if (this.#isLeftOut && (isFocus || !isOne)) {
      this.#isLeftOut = false;
      this.#take();
    }
    if (isFocus) this.#throws.favour();
    // Tests that run at once go by the id of their suite, so any of them may be the focus.
    if (isFirst || !wasMixed) this.#stories?.enterTest(isFocus || !this.#focus || this.#isMixed);
    const hasSteps = this.#focus ? isFocus && this.#stepSeconds < STEP_SECONDS : this.#stepCount < UNFOCUSED_STEPS;
    if (hasSteps && !this.#isMixed) this.#steps.begin(file, names.at(-1));
  }

  /** @param {{hasPassed: boolean, isIdle: boolean}} ending */
  ended({ hasPassed, isIdle }) {
    this.#steps.end();
    // Otherwise the test goes on, around a subtest or beside another.
    if (!isIdle && (this.#isMixed || !(hasPassed || this.#hasFailed))) return;
    if (this.#isLeftOut) {
      this.#hasLeftovers = true;
    } else {
      const windows = [...this.#windows, this.#take()];
      if (hasPassed && !this.#isMixed && !this.#hasFailed) this.#tunnel.tell('passed', { test: this.#test, windows });
    }
    this.#windows = [];
    this.#hasFailed = false;
    this.#asides.clear();
    if (!isIdle) return;
    this.#test = null;
    this.#isMixed = false;
    this.#isLeftOut = false;
    this.#stories?.leaveTest();
  }

  /**
   * @param {unknown} error
   * @param {string | null} test
   * @returns {object | undefined} What has run on the way to this failure, unless that is not known.
   */
  failed(error, test) {
    if (this.#isLeftOut || (this.#test === null && this.#hasLeftovers) || (this.#hasFailed && !this.#isMixed)) return undefined;
    this.#hasFailed = this.#test !== null;
    const windows = [...this.#windows, this.#take()];
    this.#windows = this.#isMixed ? windows : [];
    return {
      test,
      file: this.#test === null ? null : this.#file,
      windows,
      setUp: this.#test === null ? [] : this.#setUp,
      stories: this.#stories?.take(),
      returned: this.#steps.returned,
      compared: comparedIn(error),
      ...this.#asides.take(error),
    };
  }

  // Only a function that is compiled after this has counts for its blocks.
  #start() {
    if (this.#isStarted) return;
    this.#isStarted = true;
    call('Profiler.enable');
    call('Profiler.startPreciseCoverage', { callCount: true, detailed: true });
  }

  // Between two tests of one suite nothing runs, so their windows need no other between them.
  #beginAlone(file, suite) {
    const hasSetUp = this.#hasNewScript || file !== this.#file || suite !== this.#suite;
    if (file !== this.#file) {
      this.#setUp = [];
      if (this.#tunnel.hasLoaded(OTHER_TAKERS)) this.#tellOfSharing();
    }
    this.#file = file;
    this.#suite = suite;
    this.#asides.clear();
    if (this.#isLeftOut || !(hasSetUp || this.#hasLeftovers)) return;
    const isPure = !this.#hasLeftovers;
    const window = this.#take();
    if (isPure && window.length) this.#setUp = [...this.#setUp, window].slice(-SET_UP_WINDOWS);
  }

  // Returns whether there is time for more.
  #step() {
    const since = uptime();
    this.#windows.push(this.#take());
    this.#stories?.renew();
    this.#stepCount += 1;
    this.#stepSeconds += uptime() - since;
    return this.#focus ? this.#stepSeconds < STEP_SECONDS : this.#stepCount < UNFOCUSED_STEPS;
  }

  // Each function of the user's that has run: its script, whether it is a whole one, and its ranges.
  #take() {
    const since = uptime();
    const window = [];
    this.#start();
    for (const { scriptId, functions } of call('Profiler.takePreciseCoverage').result) {
      if (!this.#tunnel.isUsers({ location: { scriptId } })) continue;
      for (const { functionName, ranges } of functions) {
        if (!ranges.some((range) => range.count > 0)) continue;
        const isScript = functionName === '' && ranges[0].startOffset === 0;
        window.push([scriptId, isScript, ranges.map((range) => [range.startOffset, range.endOffset, range.count])]);
      }
    }
    this.#hasNewScript = false;
    this.#hasLeftovers = false;
    this.#takeSeconds += uptime() - since;
    return window;
  }

  #tellOfSharing() {
    if (!this.#hasToldOfSharing) this.#tunnel.report({ note: SHARED_COUNTS });
    this.#hasToldOfSharing = true;
  }
}

// Jest keeps the two sides in the result of its matcher, and the others in the error.
function comparedIn(error) {
  const holder = shared.inherited(error, 'matcherResult') ?? error;
  const sides = ['actual', 'expected'].map((key) => shared.inherited(holder, key));
  if (sides.every((side) => side === undefined)) return [];
  return sides.map((side) => (typeof side === 'string' ? side.slice(0, MAX_SIDE) : shared.show(side)));
}

// Runners join the names of suites with a space, and Jest ignores case.
const plain = (id) => id.replaceAll(' > ', ' ').toLowerCase();

exports.Coverage = Coverage;
