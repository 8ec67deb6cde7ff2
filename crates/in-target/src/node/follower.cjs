// Follows the calls of functions through breakpoints that never stop. By itself it only tells calls
// apart. A subclass decides which have their lines recorded, and what becomes of them.
'use strict';

const { Activations } = require('./activations.cjs');
const { Lines } = require('./lines.cjs');
const { asksAgain, isPass } = require('./passes.cjs');
const { takeRead, variable, checkStack } = require('./recording.cjs');
const { call: inspect, shared, resolve, stateOf } = require('./session.cjs');

const uptime = process.uptime.bind(process);

const isLandmark = (place) => place.isEntry || place.isReturn || place.isLeaving;

class Follower {
  /** The functions. */
  owners = [];
  /** The time spent in pauses. Some things can be had only there, such as a result that is no variable. */
  pauseSeconds = 0;
  #places = [];
  /** What the next pause is for. */
  #reading = null;
  #activations;
  #settings;

  /**
   * @param {import('./tunnel.cjs').Tunnel} tunnel
   * @param {import('./throws.cjs').Throws} throws
   * @param {{pauseLimit: number, expressions?: string[]}} [settings] Absent if nothing is recorded.
   */
  constructor(tunnel, throws, settings) {
    this.#settings = settings;
    this.#activations = new Activations(tunnel, throws, {
      left: (call) => this.#close(call, call.error ? { raised: call.error } : { returned: call.returned }),
      struck: (call) => this.#needLines(call),
    });
    tunnel.methods.follow = (owner) => this.#follow(owner);
    tunnel.pauseTakers.push((pause) => this.#onPause(pause));
    shared.reach = (index, evaluate) => tunnel.guarded(() => this.#reach(this.#places[index], evaluate));
  }

  // These are for a subclass.

  /** casebook has described a function. */
  met(owner) {
    this.arm(owner);
  }

  /** A place is about to be dealt with. Returns whether it still is of interest. */
  passing(_place) {
    return true;
  }

  /** A call has begun, with these `arguments`. `evaluate` runs code in it. */
  began(_call, _arguments, _evaluate, _variables) {}

  /** Whether the lines of a call that is not `isWanted` are worth recording. */
  isSpeculating() {
    return false;
  }

  /** A line has begun or, unless `isNew`, has its changes. */
  stepped(_call, _isNew) {}

  /** A call is about to return this, though a `finally` may yet change its mind. */
  returning(_call, _result) {}

  /** A call has ended. */
  closed(_call, _ending) {}

  /** Pauses have used up their time. */
  slowed() {}

  /** A test has begun. */
  testBegan(_test) {}

  /** It has ended. */
  testEnded() {}

  /** The process is ending, or is being looked at. */
  flush() {}

  /** A test has failed, or with null the program. */
  failed(_test) {}

  /** Closes the calls that have left unseen. */
  settle() {
    this.#activations.settle();
  }

  arm(owner) {
    owner.isArmed = true;
    for (const place of owner.places) if (isLandmark(place) || owner.canSuspend) this.#bind(place);
  }

  /** Its calls that are under way never close. */
  disarm(owner) {
    if (!owner.isArmed) return;
    owner.isArmed = false;
    for (const place of owner.places) this.#unbind(place);
    owner.needing.clear();
    this.#activations.abandon(owner);
  }

  /** Does without a place until the next call of its function, if calls can be followed without it. */
  skip(place) {
    if (!isLandmark(place) && !place.owner.canSuspend) this.#unbind(place);
  }

  recordLines(call) {
    call.lines = new Lines();
    this.#needLines(call);
  }

  #follow(owner) {
    const order = (one, other) => one.lineNumber - other.lineNumber || one.columnNumber - other.columnNumber;
    owner.holds = (location) => order(owner.start, location) <= 0 && order(location, owner.body) <= 0;
    owner.needing = new Set();
    for (const place of owner.places) {
      place.owner = owner;
      Object.setPrototypeOf(place.own, null);
      place.index = this.#places.push(place) - 1;
    }
    this.owners.push(owner);
    this.met(owner);
    return { entry: owner.places.find((place) => place.isEntry).index };
  }

  #bind(place) {
    if (place.binding || (place.isEntry && !this.#settings)) return;
    place.code = `${place.reading} __casebook.reach(${place.index}, (__code) => eval(__code))`;
    place.binding = inspect('Debugger.setBreakpoint', { location: place.location, condition: place.code }).breakpointId;
  }

  #unbind(place) {
    if (place.binding) inspect('Debugger.removeBreakpoint', { breakpointId: place.binding });
    place.binding = null;
  }

  // The places that are neither the entry nor a return have breakpoints only while a call needs them.
  #needLines(call) {
    if (!call.owner.needing.size) for (const place of call.owner.places) this.#bind(place);
    call.owner.needing.add(call);
  }

  #spareLines(call) {
    const { owner } = call;
    if (!owner.needing.delete(call) || owner.needing.size || this.isSpeculating()) return;
    for (const place of owner.places) this.skip(place);
  }

  // Returns whether to pause. If nothing is recorded, the entry's answer is whether a call has begun.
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
    if (!this.passing(place)) return false;
    const call = this.#activations.at(place, variables);
    if (!call) return false;
    const isNew = !call.place;
    // A place that comes again in one statement is a new round of a loop.
    const startsLine = isNew || call.place.line !== place.line || call.passed.has(place);
    if (startsLine) call.passed = new Set();
    call.passed.add(place);
    call.place = place;
    let watched;
    const watch = () => (watched ??= this.#evaluated(place, evaluate));
    if (isNew && this.#settings) this.began(call, () => [...argumentsOf(call, variables), ...(call.lines ? watch() : [])], evaluate, variables);
    if (call.lines && !call.isWanted && !this.isSpeculating()) call.lines = null;
    if (!call.lines && !call.error) this.#spareLines(call);
    if (call.lines && (startsLine || place.isReturn)) watch();
    if (place.isReturn) return this.#return(call, variables, watched, startsLine, evaluate);
    if (startsLine) this.#advance(call, variables, watched, true);
    if (!this.#settings) return isNew;
    if (place.isLeaving && this.#foresee(call, evaluate)) return true;
    // Unless it pauses here, a newer V8 will not report an error of this statement.
    return !asksAgain && Boolean(call.lines || place.isThrow) && this.#inPause(call, () => {}, place.isThrow);
  }

  #evaluated(place, evaluate) {
    return (this.#settings.expressions ?? []).flatMap((name, index) => {
      try {
        return place.expressions[index] ? [variable(name, evaluate(place.expressions[index]))] : [];
      } catch (error) {
        return [{ name, value: shared.errorLine(error), failed: true }];
      }
    });
  }

  #advance(call, variables, watched, startsLine) {
    if (!call.lines) return;
    if (call.lines.end(call.place, variables, watched)) this.stepped(call, false);
    if (!startsLine) return;
    call.lines.start(call.number, call.place);
    this.stepped(call, true);
  }

  #return(call, variables, watched, startsLine, evaluate) {
    const { place } = call;
    const finish = (...result) => {
      // At a return V8 has let go of the variables of blocks.
      if (result.length && place.returned) variables.set(place.returned, result[0]);
      this.#advance(call, variables, watched, startsLine);
      if (result.length) this.returning(call, result[0]);
      this.#activations.end(call);
      this.#close(call, { returned: result.length ? variable('', result[0]).value : null });
      return false;
    };
    const known = this.#settings && place.result && evaluate(place.result);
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
    const expect = (value) => {
      call.returned = variable('', value).value;
      this.returning(call, value);
    };
    call.returned = null;
    if (known) expect(known[0]);
    return !known && Boolean(pure) && this.#inPause(call, ({ callFrameId }) => {
      const outcome = inspect('Debugger.evaluateOnCallFrame', { callFrameId, expression: pure, objectGroup: 'backtrace', silent: true, throwOnSideEffect: true });
      if (!outcome.exceptionDetails) expect(resolve(outcome.result)[0]);
    });
  }

  // Returns whether there is time for the pause in which to `read` the innermost frame.
  #inPause(call, read, isNeeded = false) {
    if (!this.#settings || (this.pauseSeconds > this.#settings.pauseLimit && !call.isWanted && !isNeeded)) return false;
    this.#reading = { read, since: uptime() };
    return true;
  }

  #onPause({ callFrames }) {
    if (!this.#reading) return false;
    const { read, since } = this.#reading;
    this.#reading = null;
    read(callFrames[0]);
    const hadTime = this.pauseSeconds <= this.#settings.pauseLimit;
    this.pauseSeconds += uptime() - since;
    if (this.pauseSeconds > this.#settings.pauseLimit && hadTime) this.slowed();
    return true;
  }

  #close(call, ending) {
    this.closed(call, ending);
    call.lines?.release();
    this.#spareLines(call);
  }
}

function argumentsOf({ owner }, variables) {
  const given = [...variables].filter(([name]) => name === 'this' || owner.parameters.includes(name));
  return given.filter(([name, value]) => !shared.isNoise(name, value)).map(([name, value]) => variable(name, value));
}

exports.Follower = Follower;
