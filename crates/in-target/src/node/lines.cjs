// The lines of one call, each with what it changed.
'use strict';

const { variable } = require('./recording.cjs');
const { shared } = require('./session.cjs');
const { Outline } = require('./writes.cjs');

class Lines {
  /** The lines that have not been sent. */
  held = [];
  /** How often each line has run. */
  visits = new Map();
  running = null;
  /** Only which lines run is noted from here on. */
  isBlind = false;
  #step = 0;
  /** Each variable's text, and the outline of its object. */
  #values = new Map();
  #expressions = new Map();

  /**
   * @param {number} call
   * @param {{line: number, lastLine: number | null}} place
   */
  start(call, { line, lastLine }) {
    this.visits.set(line, (this.visits.get(line) ?? 0) + 1);
    this.running = { call, step: ++this.#step, line, last_line: lastLine ?? undefined, visit: this.visits.get(line), changes: [] };
  }

  /**
   * Credits the line that was running with what has changed.
   * @param {{own: Record<string, number>}} place Where the call is now.
   * @param {Map<string, unknown>} variables
   * @param {{name: string, value: string}[]} watched The values of the watch's expressions.
   * @returns {boolean} Whether anything has.
   */
  end(place, variables, watched) {
    if (this.isBlind) return false;
    const changes = [];
    const told = new Set();
    for (const [name, value] of variables) {
      // An object that has yet to get its first field is no noise.
      const isQuiet = shared.isNoise(name, value);
      if (isQuiet && shared.typeOf(value) !== 'Object') continue;
      // Two variables of the function may have one name.
      const key = place.own[name] ?? name;
      const [before, now] = [this.#values.get(key), variable(name, value)];
      const writes = before?.outline?.writesIn(name, value, told);
      const isChanged = before ? before.text !== now.value : value !== undefined && key !== name;
      if (writes) changes.push(...writes);
      else if (isChanged && !isQuiet) changes.push(now);
      this.#values.set(key, { text: now.value, outline: Outline.of(value) });
    }
    for (const now of watched) {
      if (this.#expressions.get(now.name) !== now.value && !changes.some((one) => one.name === now.name)) changes.push(now);
      this.#expressions.set(now.name, now.value);
    }
    if (!this.running || !changes.length) return false;
    this.running.changes = [...this.running.changes.filter((old) => !changes.some((one) => one.name === old.name)), ...changes];
    return true;
  }

  /** The call has ended. */
  release() {
    this.#values.clear();
  }
}

exports.Lines = Lines;
