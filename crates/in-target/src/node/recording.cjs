// What probes and traces share. Both record from the condition of a breakpoint, which then is false.
'use strict';

const { shared } = require('./session.cjs');

/** A condition puts the variables that it can read here, each at its index among their names. */
shared.read = [];

shared.arePrimitive = (...values) => values.every((value) => Object(value) !== value);

/** @returns {unknown[]} Those variables. */
exports.takeRead = () => {
  const { read } = shared;
  shared.read = [];
  return read;
};

/**
 * @param {string} name
 * @param {unknown} value
 * @returns {{name: string, value: string, type_name?: string, failed?: boolean}}
 */
exports.variable = (name, value) => {
  try {
    return { name, value: shared.show(value), type_name: shared.typeOf(value) };
  } catch (error) {
    return { name, value: `it cannot be read: ${shared.errorLine(error)}`, failed: true };
  }
};

// Each frame is large, so that few are needed.
const descend = (levels, ...ballast) => (levels ? descend(levels - 1, ...ballast) + 1 : 0);
const BALLAST = Array(1000).fill(0);

/** Throws if the stack is nearly full. From there on V8 passes over conditions without a word. */
exports.checkStack = () => descend(8, ...BALLAST);

/**
 * @param {string} argument
 * @param {string | null | undefined} text
 * @returns {string | undefined} Why `text` is no condition, if it is none.
 */
exports.refusal = (argument, text) => {
  try {
    // A private name such as `this.#count` parses only inside its class.
    if (text) new Function(`return (${text.replaceAll('.#', '._')}\n)`);
  } catch (error) {
    if (error instanceof SyntaxError) return `\`${argument}\` \`${text}\` does not parse (${error}); write a javascript expression`;
  }
};
