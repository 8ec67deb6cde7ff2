// Which call of a function a breakpoint was passed in, and when that call ended.
//
// V8 gives a call no identity, and says nothing when an error leaves one. So the calls that are
// running are kept as a stack, which is checked against the real one wherever it may be wrong. A
// call that was suspended is known again by the values of its variables.
'use strict';

const { promiseHooks } = require('node:v8');
const { shared, call: inspect, callSites, isOurs, stateOf } = require('./session.cjs');

// Past this the oldest suspended call is forgotten. A generator that is dropped never ends.
const MAX_SUSPENDED = 2000;

const UNREPORTED = 'an error that V8 did not report';

// The name tells a function at the very start of a file from the module around it.
const keyOf = (site) => `${site.getFunctionName()} ${site.getFileName()}:${site.getEnclosingLineNumber()}:${site.getEnclosingColumnNumber()}`;

class Activations {
  /** Those that may be on the stack, outermost first. */
  #running = [];
  /** Those of async functions and generators that have not ended, oldest first. */
  #suspendable = new Set();
  /** The functions that have been seen to run, by the key of their call sites. */
  #functions = new Map();
  /** An error is on its way, so the stack may have lost calls. */
  #isUnsure = false;
  /** Promises that a call has settled. One that was rejected, or settled at a `return`, is its own. */
  #settled = [];
  #stopListening = null;
  #listener = (error, pause) => this.#onThrow(error, pause);
  #events;
  #throws;
  #tunnel;

  /**
   * @param {import('./tunnel.cjs').Tunnel} tunnel
   * @param {import('./throws.cjs').Throws} throws
   * @param {{left(call: object): void, struck(call: object): void}} events
   */
  constructor(tunnel, throws, events) {
    this.#tunnel = tunnel;
    this.#throws = throws;
    this.#events = events;
  }

  /**
   * @param {any} place
   * @param {Map<string, unknown>} variables
   * @returns {any} The call that is at `place`. A new one has no `place` yet.
   */
  at(place, variables) {
    this.#checkSettled();
    const { owner } = place;
    // Code that runs to format the stack of an error is given no stack of its own.
    const own = !owner.isSeen && callSites(30).find((site) => !isOurs(site) && site.getFileName());
    if (own) this.#functions.set(keyOf(own), owner);
    owner.isSeen ||= Boolean(own);
    const top = this.#running.at(-1);
    const mayBeNew = place.isEntry && owner.startsWithLoop;
    let call = place.isEntry ? undefined : top;
    const mayHaveLeft = top && (top.place.suspends || top.isLeaving || (place.isEntry && top.owner.mayLeaveUnseen));
    const mustCheck = top && (this.#isUnsure || mayBeNew || mayHaveLeft || (call && top.owner !== owner));
    const sites = mustCheck ? callSites().filter((site) => !site.isAsync()) : [];
    if (sites.length) {
      const height = sites.filter((site) => this.#functions.has(keyOf(site))).length;
      this.#unwindTo(height);
      call = this.#running[height - 1];
      const isSame = call?.owner === owner && !call.place.suspends && (!place.isEntry || (mayBeNew && !call.error && !call.isLeaving));
      if (!isSame) this.#unwindTo(height - 1);
      call = isSame ? call : undefined;
      this.#isUnsure = this.#running.some((one) => one.error && one !== call);
    }
    if (!call && owner.canSuspend && (!place.isEntry || (mayBeNew && this.#mayResume(owner)))) {
      call = this.#likeliest(owner, variables, place.isEntry);
      if (call) this.#running.push(call);
    }
    if (!call && place.isEntry) call = this.#begin(owner);
    if (!call) return undefined;
    if (!place.isCleanUp) {
      call.error = null;
      call.rejection = null;
    }
    call.isLeaving = place.isLeaving || (call.isLeaving && (place.isCleanUp || place.line === call.place.line));
    this.#isUnsure ||= Boolean(call.error);
    if (owner.canSuspend) variables.forEach((value, name) => call.marks.set(name, shared.token(value)));
    return call;
  }

  /** The call has returned. */
  end(call) {
    if (this.#running.at(-1) === call) this.#running.pop();
    this.#forget(call);
  }

  /** Closes the calls that have left unseen. */
  settle() {
    this.#checkSettled();
    if (this.#running.length) this.#unwindTo(this.#height());
  }

  /** The function is no longer followed, so the ends of its calls will not be seen. */
  abandon(owner) {
    const calls = [...this.#running, ...this.#suspendable].filter((call) => call.owner === owner);
    this.#running = this.#running.filter((call) => call.owner !== owner);
    for (const call of calls) this.#forget(call);
    for (const [key, known] of this.#functions) if (known === owner) this.#functions.delete(key);
    owner.isSeen = false;
  }

  /** A stack overflow may end calls at any moment. */
  doubt(error) {
    this.#isUnsure = true;
    for (let index = this.#running.length - 1; index >= 0 && !this.#running[index].overflow; index--) {
      this.#running[index].overflow = error;
    }
  }

  #height() {
    return callSites().filter((site) => !site.isAsync() && this.#functions.has(keyOf(site))).length;
  }

  #begin(owner) {
    const caller = this.#running.at(-1);
    const call = { owner, caller, returned: null, depth: caller ? caller.depth + 1 : 0, error: null, marks: owner.canSuspend && new Map() };
    this.#throws.listen(this.#listener);
    this.#running.push(call);
    if (owner.canSuspend) this.#suspendable.add(call);
    if (this.#suspendable.size > MAX_SUSPENDED) this.#suspendable.delete(this.#suspendable.values().next().value);
    if (owner.isAsync) this.#stopListening ??= promiseHooks.onSettled((promise) => void this.#tunnel.guarded(() => this.#onSettled(promise)));
    return call;
  }

  #forget(call) {
    call.hasEnded = true;
    this.#suspendable.delete(call);
    if (this.#running.length || this.#suspendable.size) return;
    this.#throws.listen(null);
    this.#stopListening?.();
    this.#stopListening = null;
  }

  #unwindTo(height) {
    while (this.#running.length > height) {
      const call = this.#running.pop();
      call.error ??= call.overflow ?? null;
      const mayHaveReturned = call.isLeaving || call.owner.mayLeaveUnseen || call.owner.isAsync;
      if (!mayHaveReturned && !call.place.suspends) call.error ??= call.rejection ?? UNREPORTED;
      if (call.error || !call.place.suspends) this.#leave(call);
    }
  }

  #leave(call) {
    if (call.hasEnded) return;
    this.#forget(call);
    this.#events.left(call);
  }

  // Only the event loop resumes a call that awaits.
  #mayResume(owner) {
    if (!owner.isAsync) return true;
    const below = callSites(30).filter((site) => !isOurs(site) && !site.isAsync()).slice(1);
    return below.every((site) => !site.getFileName());
  }

  #likeliest(owner, variables, mustAgree) {
    let [best, bestScore] = [undefined, -Infinity];
    for (const call of this.#suspendable) {
      if (call.owner !== owner || !call.place?.suspends || this.#running.includes(call)) continue;
      let [same, changed] = [0, 0];
      for (const [name, value] of variables) {
        const before = call.marks.get(name);
        if (before === undefined) continue;
        if (Object.is(before, shared.token(value))) same += 1;
        else changed += 1;
      }
      if (same - changed > bestScore && !(mustAgree && changed > same)) [best, bestScore] = [call, same - changed];
    }
    return best;
  }

  #variablesIn(frame, owner) {
    inspect('Debugger.evaluateOnCallFrame', { callFrameId: frame.callFrameId, expression: owner.reading, silent: true });
    const variables = new Map();
    shared.read.splice(0).forEach((value, index) => variables.set(owner.variables[index], value));
    return variables;
  }

  // The call that is the innermost watched frame of a pause, which may have been resumed unseen.
  #innermost(frames, owner, height) {
    this.#unwindTo(height);
    const known = this.#running[height - 1];
    if (known?.owner === owner && !known.place.suspends) return known;
    this.#unwindTo(height - 1);
    const frame = frames.find(({ functionLocation: at }) => at.scriptId === owner.scriptId && owner.holds(at));
    const call = this.#likeliest(owner, frame ? this.#variablesIn(frame, owner) : new Map());
    if (call) this.#running.push(call);
    return call;
  }

  #watchedOnStack() {
    return callSites().filter((site) => !site.isAsync()).map((site) => this.#functions.get(keyOf(site))).filter(Boolean);
  }

  #onThrow(error, { reason, callFrames }) {
    this.#checkSettled();
    const owners = reason === 'exception' ? this.#watchedOnStack() : [];
    if (reason !== 'exception' || !owners.length) {
      this.settle();
      // Under an async function V8 calls a throw a rejection. It was one for each call that never goes on.
      for (const call of this.#running) call.rejection = shared.errorLine(error);
      this.#isUnsure ||= this.#running.length > 0;
      return;
    }
    this.#innermost(callFrames, owners[0], owners.length);
    const line = shared.errorLine(error);
    // An async function turns the error into a rejection.
    for (let index = this.#running.length - 1; index >= 0 && !this.#running[index].owner.isAsync; index--) {
      this.#running[index].error = line;
      this.#events.struck(this.#running[index]);
      this.#isUnsure = true;
    }
  }

  #onSettled(promise) {
    const site = callSites(8).find((one) => !isOurs(one));
    const owner = site && !site.isAsync() && this.#functions.get(keyOf(site));
    if (!owner?.isAsync) return;
    this.#checkSettled();
    const height = this.#height();
    const note = (frames) => this.#settled.push([promise, this.#innermost(frames, owner, height)]);
    if (this.#suspendable.size < 2) note([]);
    else this.#tunnel.pause({ take: (pause) => note(pause.callFrames) });
  }

  #checkSettled() {
    for (const [promise, call] of this.#settled.splice(0)) {
      const [state, result] = call && !call.hasEnded ? stateOf(promise) : [];
      if (state === 'rejected') call.error = shared.errorLine(result);
      else if (state && call.isLeaving) call.returned = shared.show(state === 'fulfilled' ? result : promise);
      else continue;
      this.#running = this.#running.filter((one) => one !== call);
      this.#leave(call);
    }
  }
}

module.exports = { Activations, UNREPORTED };
