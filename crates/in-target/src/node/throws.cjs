// Whether an error fails a test or ends the program is known only when its frames have gone. So
// their variables are kept at each throw, for as long as the error lives.
'use strict';

const { call, shared, resolve, callSites } = require('./session.cjs');

const uptime = process.uptime.bind(process);
const { prepareStackTrace: nodesOwn } = Error;

// V8 aborts if it tells us of certain stack overflows, so listening can be turned off.
const IS_DEAF = process.env.CASEBOOK_NODE_ERRORS === '0';

// A throw costs about a millisecond, so only so many are kept: at once, and then each second.
const BURST = 300;
const RATE = 50;
// A runner throws thousands of times as it looks for modules, and its deep stacks make that slow.
// Throws with short stacks do not count: a module of the user's may be awaiting its imports.
const MAX_FOREIGN = 5;
const DEEP_STACK = 16;
const MAX_FRAMES = 2000;

class Throws {
  /** Hears of each throw that is kept, with the functions that were awaiting it. */
  onKept = null;
  /** How many of the user's frames keep their variables. */
  #depth = 0;
  /** casebook stops at every error. */
  #forwards = false;
  /** A trace needs to hear of them. */
  #listener = null;
  /** A pause at a throw would run watched code unseen. */
  #spares = false;
  /** Throws in a row that were outside the user's code, while that was yet to run. */
  #foreign = 0;
  #hasUsersCode = false;
  #allowance = BURST;
  #refilled = 0;
  #state = 'none';
  #byError = new WeakMap();
  /** What cannot be the key of a WeakMap. */
  #lastPrimitive = null;
  #tunnel;

  /**
   * @param {import('./tunnel.cjs').Tunnel} tunnel
   * @param {() => boolean} isLoading Whether tests are yet to begin.
   */
  constructor(tunnel, isLoading) {
    this.#tunnel = tunnel;
    tunnel.methods.errors = ({ depth, forwards }) => {
      this.#depth = depth;
      this.#forwards = forwards;
      this.#apply();
    };
    tunnel.methods.spareErrors = () => {
      this.#spares = true;
      this.#apply();
    };
    tunnel.scriptTakers.push(() => {
      this.#hasUsersCode = true;
      this.#foreign = 0;
      this.#apply();
    });
    tunnel.pauseTakers.push((pause) => {
      if (pause.reason !== 'exception' && pause.reason !== 'promiseRejection') return false;
      const isUsers = pause.callFrames.some((frame) => tunnel.isUsers(frame));
      this.#allowance -= 1;
      if (isUsers || this.#listener) {
        const [error] = resolve(pause.data);
        this.#listener?.(error, pause);
        if (isUsers && this.#depth) {
          this.#keep(error, pause);
          this.onKept?.(error, pause.callFrames, this.#kept(error).awaiters);
        }
      }
      if (isUsers || (this.#hasUsersCode && !isLoading())) this.#foreign = 0;
      else if (!this.#hasUsersCode || pause.callFrames.length > DEEP_STACK) this.#foreign += 1;
      if (this.#allowance <= 0 || this.#foreign >= MAX_FOREIGN) this.refill();
      pause.isWanted = this.#forwards && isUsers && !isLoading();
      return !pause.isWanted && !tunnel.isStepping;
    });
  }

  /** @param {((error: unknown, pause: object) => void) | null} listener */
  listen(listener) {
    this.#listener = listener;
    this.#apply();
  }

  /** @param {number} [least] What the allowance is raised to in any case. */
  refill(least = 0) {
    const now = uptime();
    this.#allowance = Math.max(least, Math.min(BURST, this.#allowance + Math.floor((now - this.#refilled) * RATE)));
    this.#refilled = now;
    this.#apply();
  }

  /** The test that has begun matters more than those before it. */
  favour() {
    this.refill(BURST);
  }

  beginTest() {
    this.#foreign = 0;
    this.#lastPrimitive = null;
    this.#byError = new WeakMap();
    this.refill(this.#depth > 1 ? BURST : 2);
  }

  /**
   * Pauses for casebook to show where `error` was thrown.
   * @param {unknown} error
   * @param {string | null} test The test that it failed.
   * @param {{file: string, line: number, column?: number}} [place] Where that test is.
   * @param {object} [coverage] What ran on the way.
   */
  show(error, test, place, coverage) {
    if (!this.#depth) return;
    const { frames, awaiters, scopes } = this.#kept(error) ?? {};
    shared.failure = { error, scopes };
    // With source maps on, the positions in a stack are those of the source.
    const prepare = shared.inherited(shared.inherited(error, 'constructor'), 'prepareStackTrace') ?? Error.prepareStackTrace;
    const isMapped = Boolean(process.sourceMapsEnabled) || prepare !== nodesOwn;
    this.#tunnel.pause({ reason: 'failure', failure: { test, place, frames, awaiters, isMapped, coverage } });
    shared.failure = null;
  }

  #kept(error) {
    if (Object(error) === error) return this.#byError.get(error);
    return this.#lastPrimitive && Object.is(this.#lastPrimitive.error, error) ? this.#lastPrimitive : undefined;
  }

  #keep(error, { callFrames, reason }) {
    // The first throw is the one that tells.
    if (this.#kept(error) && (Object(error) === error || reason !== 'exception')) return;
    const scopes = [];
    const frames = callFrames.slice(0, MAX_FRAMES).map((frame) => {
      const { functionName, functionLocation, location } = frame;
      const kept = { functionName, functionLocation, location, this: { className: frame.this.className } };
      if (scopes.length < this.#depth && this.#tunnel.isUsers(frame)) {
        const chain = frame.scopeChain.filter((scope) => scope.type !== 'global');
        kept.scopeChain = chain.map(({ type, name, startLocation }) => ({ type, name, startLocation }));
        kept.kept = scopes.push(resolve(frame.this, ...chain.map((scope) => scope.object))) - 1;
      }
      return kept;
    });
    const awaiters = callSites(callFrames.length + 100).filter((site) => site.isAsync()).map((site) => ({
      functionName: site.getFunctionName() ?? '',
      url: site.getFileName(),
      lineNumber: site.getLineNumber() - 1,
      columnNumber: site.getColumnNumber() - 1,
    }));
    if (Object(error) === error) this.#byError.set(error, { frames, awaiters, scopes });
    else this.#lastPrimitive = { error, frames, awaiters, scopes };
  }

  #apply() {
    const keeps = this.#depth && !this.#spares;
    const wantsAll = this.#forwards || this.#listener || (keeps && this.#allowance > 0 && this.#foreign < MAX_FOREIGN);
    const state = IS_DEAF ? 'none' : wantsAll ? 'all' : keeps ? 'uncaught' : 'none';
    if (state !== this.#state) call('Debugger.setPauseOnExceptions', { state });
    this.#state = state;
  }
}

exports.Throws = Throws;
