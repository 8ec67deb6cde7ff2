// Watches a function: its calls, and the lines of those that the watch names.
'use strict';

const { appendFileSync, statSync } = require('node:fs');
const { Follower } = require('./follower.cjs');
const { refusal } = require('./recording.cjs');
const { shared } = require('./session.cjs');

// The lines of every call are recorded in case it is the one to show, up to this many in all.
const SPECULATIVE_STEPS = 5000;
const PAUSE_SECONDS = 5;

class Calls extends Follower {
  #total = 0;
  #steps = 0;
  /** The call that was asked for, or the first that raises, is yet to come. */
  #isSearching = true;
  /** The unsent lines of the outermost call that ended last, or null once a test has failed. */
  #lastLines = [];
  #tunnel;
  #reporter;
  #counter;
  #asked;

  /**
   * @param {import('./tunnel.cjs').Tunnel} tunnel
   * @param {import('./throws.cjs').Throws} throws
   * @param {{current: string | null}} reporter
   * @param {any} watch A `CallWatch`.
   */
  constructor(tunnel, throws, reporter, watch) {
    super(tunnel, throws, { pauseLimit: PAUSE_SECONDS, expressions: watch.expressions });
    this.#tunnel = tunnel;
    this.#reporter = reporter;
    this.#counter = watch.counter;
    this.#asked = typeof watch.lines_of === 'object' ? watch.lines_of : null;
    const refused = refusal('if', this.#asked?.first_where);
    if (refused) tunnel.report({ refused });
  }

  // The last call of the first test that fails is the one to show.
  failed(test) {
    if (!test) return;
    this.#tunnel.report(...(this.#lastLines ?? []).map((line) => ({ line })));
    this.#lastLines = null;
  }

  isSpeculating() {
    const mayBeShown = this.#isSearching || Boolean(this.#reporter.current && this.#lastLines);
    return mayBeShown && !this.#asked && this.#steps < SPECULATIVE_STEPS && this.pauseSeconds < PAUSE_SECONDS / 2;
  }

  began(call, readArguments, evaluate) {
    call.number = ++this.#total;
    const isAskedFor = this.#isSearching && this.#isAskedFor(call, evaluate);
    this.#isSearching &&= !isAskedFor;
    call.isWanted = isAskedFor || (call.number === 1 && !this.#asked);
    if (call.isWanted || this.isSpeculating()) this.recordLines(call);
    const enter = {
      call: call.number,
      depth: call.depth,
      function: call.owner.name,
      file: call.owner.file,
      arguments: readArguments(),
      is_asked_for: isAskedFor,
      test: this.#reporter.current,
    };
    this.#tunnel.report({ enter }, { counts: { total: this.#total, places: [this.#total] } });
  }

  stepped({ isWanted, lines }, isNew) {
    // A line is sent as it begins, since it may be the one that hangs.
    if (isWanted) return this.#tunnel.report({ line: lines.running });
    if (!isNew) return;
    lines.held.push(lines.running);
    this.#steps += 1;
  }

  slowed() {
    this.#tunnel.report({ note: `results are too slow to read after call ${this.#total}; ask for one with \`call\`` });
  }

  closed(call, ending) {
    const isFirstToRaise = ending.raised && this.#isSearching && !this.#asked;
    const held = isFirstToRaise ? call.lines?.held ?? [] : [];
    this.#isSearching &&= !isFirstToRaise;
    if (this.#lastLines && !call.depth) this.#lastLines = isFirstToRaise ? [] : call.lines?.held ?? [];
    this.#tunnel.report(...held.map((line) => ({ line })), { leave: { call: call.number, ...ending } });
  }

  #isAskedFor(call, evaluate) {
    if (this.#asked?.number) {
      if (this.#counter) appendFileSync(this.#counter, '.');
      const number = this.#counter ? statSync(this.#counter).size : call.number;
      this.#isSearching = number <= this.#asked.number;
      return number === this.#asked.number;
    }
    try {
      return Boolean(call.place.condition && evaluate(call.place.condition));
    } catch (error) {
      const reason = `\`if\` raised ${shared.errorLine(error)} at call ${call.number}`;
      this.#tunnel.report({ refused: `${reason}; it is evaluated when a call starts` });
      this.#isSearching = false;
      return false;
    }
  }
}

exports.Calls = Calls;
