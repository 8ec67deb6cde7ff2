// Notices each statement of the running test, and what a function returned that was meant to throw.
'use strict';

const { variable } = require('./recording.cjs');
const { call, shared, resolve } = require('./session.cjs');
const { asksAgain } = require('./passes.cjs');

class Steps {
  /** Such a result in the latest step, as `call returned value`. */
  returned = null;
  #bindings = [];
  /** The call whose result the next pause is for. */
  #awaited = null;
  #tunnel;

  /**
   * @param {import('./tunnel.cjs').Tunnel} tunnel
   * @param {() => boolean} onStep Returns whether more are wanted.
   */
  constructor(tunnel, onStep) {
    this.#tunnel = tunnel;
    tunnel.methods.steps = ({ statements, thunks }) => {
      for (const location of statements) {
        const throwing = asksAgain ? `__casebook.isThrowing(${JSON.stringify(location)}) || ` : '';
        this.#bind(location, `${throwing}__casebook.step()`);
      }
      for (const { location, text } of thunks) this.#bind(location, `__casebook.returning(${JSON.stringify(text)})`);
    };
    shared.step = () => tunnel.guarded(() => {
      this.returned = null;
      if (onStep()) return !asksAgain;
      this.end();
      return false;
    });
    shared.returning = (text) => Boolean(this.#awaited = text);
    tunnel.pauseTakers.push((pause) => this.#onPause(pause));
  }

  /**
   * Has casebook find the test, and call `steps`.
   * @param {string} file
   * @param {string} title
   */
  begin(file, title) {
    this.returned = null;
    this.#tunnel.consult('stepping', { file, title });
  }

  end() {
    this.returned = null;
    for (const breakpointId of this.#bindings.splice(0)) call('Debugger.removeBreakpoint', { breakpointId });
  }

  #bind(location, condition) {
    this.#bindings.push(call('Debugger.setBreakpoint', { location, condition }).breakpointId);
  }

  // A newer V8 reports an error of a statement only if it has paused there, so a step may be a pause.
  #onPause({ reason, hitBreakpoints = [], callFrames: [{ returnValue }] }) {
    const text = this.#awaited;
    this.#awaited = null;
    if (text && returnValue) this.returned = `${text} returned ${variable('', resolve(returnValue)[0]).value}`;
    return reason === 'other' && hitBreakpoints.some((id) => this.#bindings.includes(id));
  }
}

exports.Steps = Steps;
