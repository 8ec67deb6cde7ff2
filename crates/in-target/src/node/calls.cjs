// Watches a function: its calls, and the lines of those that the watch names.
'use strict';

const { appendFileSync, statSync } = require('node:fs');
const { Activations } = require('./activations.cjs');
const { asksAgain, isPass } = require('./passes.cjs');
const { takeRead, variable, checkStack, refusal } = require('./recording.cjs');
const { call: inspect, shared, resolve, stateOf } = require('./session.cjs');

const uptime = process.uptime.bind(process);

// The lines of every call are recorded in case it is the one to show, up to this many in all.
const SPECULATIVE_STEPS = 5000;

// Some things can be had only in a pause, such as a result that is no variable. Those pauses may
// take this long in all.
const PAUSE_SECONDS = 5;

class Calls {
  #places = [];
  #total = 0;
  #steps = 0;
  #pauseSeconds = 0;
  /** The call that was asked for, or the first that raises, is yet to come. */
  #isSearching = true;
  /** The unsent lines of the outermost call that ended last, or null once a test has failed. */
  #lastLines = [];
  /** What the next pause is for. */
  #reading = null;
  #activations;
  #tunnel;
  #reporter;
  #watch;
  #asked;

  /**
   * @param {import('./tunnel.cjs').Tunnel} tunnel
   * @param {import('./throws.cjs').Throws} throws
   * @param {{current: string | null}} reporter
   * @param {any} watch A `CallWatch`, or null if calls are only to be told apart.
   */
  constructor(tunnel, throws, reporter, watch) {
    this.#tunnel = tunnel;
    this.#reporter = reporter;
    this.#watch = watch;
    this.#asked = typeof watch?.lines_of === 'object' ? watch.lines_of : null;
    this.#activations = new Activations(tunnel, throws, {
      left: (call) => this.#close(call, call.error ? { raised: call.error } : { returned: call.returned }),
      struck: (call) => this.#needLines(call),
    });
    const refused = refusal('if', this.#asked?.first_where);
    if (refused) tunnel.report({ refused });
    tunnel.methods.follow = (owner) => this.#follow(owner);
    tunnel.pauseTakers.push((pause) => this.#onPause(pause));
    shared.reach = (index, evaluate) => tunnel.guarded(() => this.#reach(this.#places[index], evaluate));
  }

  settle() {
    this.#activations.settle();
  }

  /** A test has failed, so its last call is the one to show. */
  tellLast() {
    this.#tunnel.report(...(this.#lastLines ?? []).map((line) => ({ line })));
    this.#lastLines = null;
  }

  #follow(owner) {
    const order = (one, other) => one.lineNumber - other.lineNumber || one.columnNumber - other.columnNumber;
    owner.holds = (location) => order(owner.start, location) <= 0 && order(location, owner.body) <= 0;
    owner.needing = new Set();
    for (const place of owner.places) {
      place.owner = owner;
      Object.setPrototypeOf(place.own, null);
      place.index = this.#places.push(place) - 1;
      if ((place.isEntry && this.#watch) || place.isReturn || place.isLeaving || owner.canSuspend) this.#bind(place);
    }
    return { entry: owner.places.find((place) => place.isEntry).index };
  }

  #bind(place) {
    if (place.binding || (place.isEntry && !this.#watch)) return;
    place.code = `${place.reading} __casebook.reach(${place.index}, (__code) => eval(__code))`;
    place.binding = inspect('Debugger.setBreakpoint', { location: place.location, condition: place.code }).breakpointId;
  }

  // The places that are neither the entry nor a return have breakpoints only while a call needs them.
  #needLines(call) {
    if (!call.owner.needing.size) call.owner.places.forEach((place) => this.#bind(place));
    call.owner.needing.add(call);
  }

  #spareLines(call) {
    const { owner } = call;
    if (!owner.needing.delete(call) || owner.needing.size || owner.canSuspend || this.#isSpeculating()) return;
    for (const place of owner.places.filter((one) => one.binding && !one.isEntry && !one.isReturn && !one.isLeaving)) {
      inspect('Debugger.removeBreakpoint', { breakpointId: place.binding });
      place.binding = null;
    }
  }

  #isSpeculating() {
    const mayBeShown = this.#isSearching || Boolean(this.#reporter.current && this.#lastLines);
    return Boolean(this.#watch) && mayBeShown && !this.#asked && this.#steps < SPECULATIVE_STEPS && this.#pauseSeconds < PAUSE_SECONDS / 2;
  }

  // Returns whether to pause. Without a watch, the entry's answer is whether a call has begun.
  #reach(place, evaluate) {
    const variables = new Map();
    const read = takeRead();
    read.forEach((value, index) => variables.set(place.variables[index], value));
    try {
      checkStack();
    } catch (error) {
      this.#activations.doubt(shared.errorLine(error));
      throw error;
    }
    if (place.code && !isPass(place, read)) return true;
    const call = this.#activations.at(place, variables);
    if (!call) return false;
    const isNew = !call.place;
    if (isNew && this.#watch) this.#begin(call, place, variables, evaluate);
    // A place that comes again in one statement is a new round of a loop.
    const startsLine = isNew || call.place.line !== place.line || call.passed.has(place);
    if (startsLine) call.passed = new Set();
    call.passed.add(place);
    call.place = place;
    if (call.lines && !call.isWanted && !this.#isSpeculating()) call.lines = null;
    if (!call.lines && !call.error) this.#spareLines(call);
    if (place.isReturn) return this.#return(call, variables, startsLine, evaluate);
    if (startsLine) this.#startLine(call, variables);
    if (!this.#watch) return isNew;
    if (place.isLeaving && this.#foresee(call, evaluate)) return true;
    // Unless it pauses here, a newer V8 will not report an error of this statement.
    return !asksAgain && Boolean(call.lines || place.isThrow) && this.#inPause(call, () => {}, place.isThrow);
  }

  #begin(call, place, variables, evaluate) {
    call.number = ++this.#total;
    const isAskedFor = this.#isSearching && this.#isAskedFor(call, place, evaluate);
    this.#isSearching &&= !isAskedFor;
    call.isWanted = isAskedFor || (call.number === 1 && !this.#asked);
    if (call.isWanted || this.#isSpeculating()) {
      call.lines = { held: [], visits: new Map(), step: 0, values: new Map(), running: null };
      this.#needLines(call);
    }
    const { name, file, parameters } = call.owner;
    const given = [...variables].filter(([own]) => own === 'this' || parameters.includes(own));
    const enter = {
      call: call.number,
      depth: call.depth,
      function: name,
      file,
      arguments: given.filter(([own, value]) => !shared.isNoise(own, value)).map(([own, value]) => variable(own, value)),
      is_asked_for: isAskedFor,
      test: this.#reporter.current,
    };
    this.#tunnel.report({ enter }, { counts: { total: this.#total, places: [this.#total] } });
  }

  #isAskedFor(call, place, evaluate) {
    if (this.#asked?.number) {
      const { counter } = this.#watch;
      if (counter) appendFileSync(counter, '.');
      const number = counter ? statSync(counter).size : call.number;
      this.#isSearching = number <= this.#asked.number;
      return number === this.#asked.number;
    }
    try {
      return Boolean(place.condition && evaluate(place.condition));
    } catch (error) {
      const reason = `\`if\` raised ${shared.errorLine(error)} at call ${call.number}`;
      this.#tunnel.report({ refused: `${reason}; it is evaluated when a call starts` });
      this.#isSearching = false;
      return false;
    }
  }

  // Credits the line that was running with what has changed.
  #endLine(call, variables) {
    const { lines } = call;
    const changes = [];
    for (const [name, value] of variables) {
      if (shared.isNoise(name, value)) continue;
      // Two variables of the function may have one name.
      const key = call.place.own[name] ?? name;
      const [before, now] = [lines.values.get(key), variable(name, value)];
      if (before !== now.value && (before !== undefined || (value !== undefined && key !== name))) changes.push(now);
      lines.values.set(key, now.value);
    }
    if (!lines.running) return;
    lines.running.changes = [...lines.running.changes.filter((old) => !changes.some((one) => one.name === old.name)), ...changes];
    if (call.isWanted && changes.length) this.#tunnel.report({ line: lines.running });
  }

  #startLine(call, variables) {
    const { lines, place: { line } } = call;
    if (!lines) return;
    this.#endLine(call, variables);
    lines.visits.set(line, (lines.visits.get(line) ?? 0) + 1);
    lines.running = { call: call.number, step: ++lines.step, line, visit: lines.visits.get(line), changes: [] };
    // The line may be the one that hangs.
    if (call.isWanted) return this.#tunnel.report({ line: lines.running });
    lines.held.push(lines.running);
    this.#steps += 1;
  }

  #return(call, variables, startsLine, evaluate) {
    const { place } = call;
    const finish = (...result) => {
      // At a return V8 has let go of the variables of blocks.
      if (result.length && place.returned) variables.set(place.returned, result[0]);
      if (startsLine) this.#startLine(call, variables);
      else if (call.lines) this.#endLine(call, variables);
      this.#activations.end(call);
      this.#close(call, { returned: result.length ? variable('', result[0]).value : null });
      return false;
    };
    const known = this.#watch && place.result && evaluate(place.result);
    if (known) return finish(...known);
    return this.#inPause(call, ({ returnValue }) => {
      const result = returnValue ? resolve(returnValue) : [];
      const [state, fulfilment] = call.owner.isAsync && returnValue?.subtype === 'promise' ? stateOf(result[0]) : [];
      finish(...(state === 'fulfilled' ? [fulfilment] : result));
    }) || finish();
  }

  // V8 has no breakpoint for a return out of `for … of` or through `finally`. Its result is worked
  // out before, where that can be done without running anything.
  #foresee(call, evaluate) {
    const { result, pure } = call.place;
    const known = result && evaluate(result);
    call.returned = known ? variable('', known[0]).value : null;
    return !known && Boolean(pure) && this.#inPause(call, ({ callFrameId }) => {
      const outcome = inspect('Debugger.evaluateOnCallFrame', { callFrameId, expression: pure, objectGroup: 'backtrace', silent: true, throwOnSideEffect: true });
      if (!outcome.exceptionDetails) call.returned = variable('', resolve(outcome.result)[0]).value;
    });
  }

  // Returns whether there is time for the pause in which to `read` the innermost frame.
  #inPause(call, read, isNeeded = false) {
    if (!this.#watch || (this.#pauseSeconds > PAUSE_SECONDS && !call.isWanted && !isNeeded)) return false;
    this.#reading = { read, since: uptime() };
    return true;
  }

  #onPause({ callFrames }) {
    if (!this.#reading) return false;
    const { read, since } = this.#reading;
    this.#reading = null;
    read(callFrames[0]);
    const hadTime = this.#pauseSeconds <= PAUSE_SECONDS;
    this.#pauseSeconds += uptime() - since;
    if (this.#pauseSeconds > PAUSE_SECONDS && hadTime) {
      this.#tunnel.report({ note: `results are too slow to read after call ${this.#total}; ask for one with \`call\`` });
    }
    return true;
  }

  #close(call, ending) {
    if (this.#watch) {
      const isFirstToRaise = ending.raised && this.#isSearching && !this.#asked;
      const held = isFirstToRaise ? call.lines?.held ?? [] : [];
      this.#isSearching &&= !isFirstToRaise;
      if (this.#lastLines && !call.depth) this.#lastLines = isFirstToRaise ? [] : call.lines?.held ?? [];
      this.#tunnel.report(...held.map((line) => ({ line })), { leave: { call: call.number, ...ending } });
    }
    this.#spareLines(call);
  }
}

exports.Calls = Calls;
