// Notices each statement of the running test, and what a function returned that was meant to throw.
'use strict';

const { variable } = require('./recording.cjs');
const { call, resolve } = require('./session.cjs');

class Steps {
  /** Such a result in the latest step, as `call returned value`. */
  returned = null;
  /** By the id of each breakpoint: null at a statement, and the call at such a return. */
  #bindings = new Map();
  #tunnel;
  #onStep;

  /**
   * @param {import('./tunnel.cjs').Tunnel} tunnel
   * @param {() => boolean} onStep Returns whether more are wanted.
   */
  constructor(tunnel, onStep) {
    this.#tunnel = tunnel;
    this.#onStep = onStep;
    // These pause, since V8 reports no error of a statement whose breakpoint is false.
    tunnel.methods.steps = ({ statements, thunks }) => {
      for (const { location, text = null } of [...statements.map((location) => ({ location })), ...thunks]) {
        this.#bindings.set(call('Debugger.setBreakpoint', { location }).breakpointId, text);
      }
    };
    tunnel.pauseTakers.push((pause) => this.#onPause(pause));
  }

  /**
   * Has casebook find the test, and call `steps`.
   * @param {string} file
   * @param {string} title
   */
  begin(file, title) {
    this.#tunnel.consult('stepping', { file, title });
  }

  end() {
    this.returned = null;
    for (const breakpointId of this.#bindings.keys()) call('Debugger.removeBreakpoint', { breakpointId });
    this.#bindings.clear();
  }

  #onPause({ hitBreakpoints = [], callFrames: [{ returnValue }] }) {
    const text = this.#bindings.get(hitBreakpoints.find((id) => this.#bindings.has(id)));
    if (text === undefined) return false;
    this.returned = text && returnValue ? `${text} returned ${variable('', resolve(returnValue)[0]).value}` : null;
    if (text === null && !this.#onStep()) this.end();
    return true;
  }
}

exports.Steps = Steps;
