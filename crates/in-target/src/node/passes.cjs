// Tells the passes through a breakpoint from V8's other evaluations of its condition.
//
// An error does not pause V8 in a statement whose breakpoints are false. Up to Node 21 it finds that
// out by evaluating their conditions again, which must neither count nor hide the error.
'use strict';

const { call, shared, callSites, isOurs } = require('./session.cjs');

const [major, minor] = process.versions.v8.split('.').map(Number);

/** Whether V8 evaluates them again. If not, such an error is simply not heard of. */
const asksAgain = major < 12 || (major === 12 && minor < 4);

let last = { site: null, tokens: [] };
/** The site whose pause is to tell which kind of evaluation it was. */
let doubted = null;
let isSure = false;

/**
 * @param {{lineNumber: number, columnNumber: number}} location That of the breakpoint.
 * @returns {boolean} Whether the program is plainly elsewhere in the statement, and so throwing.
 */
shared.isThrowing = (location) => {
  const site = asksAgain && callSites(12).find((one) => !isOurs(one) && one.getFileName());
  return Boolean(site) && (site.getLineNumber() !== location.lineNumber + 1 || site.getColumnNumber() !== location.columnNumber + 1);
};

/**
 * @param {{location?: object, isThrow: boolean, code: string}} site `code` is its whole condition.
 * @param {unknown[]} variables
 * @returns {boolean} Whether this is a pass. If not, the condition must be true.
 */
function isPass(site, variables) {
  if (!asksAgain || !site.location) return true;
  if (!isSure && shared.isThrowing(site.location)) return false;
  const tokens = variables.map(shared.token);
  const isUnchanged = last.site === site && tokens.every((token, index) => Object.is(token, last.tokens[index]));
  last = { site, tokens };
  if (isSure || !(isUnchanged || site.isThrow)) return true;
  doubted = site;
  return false;
}

/** @returns {boolean} Whether the pause was only for a pass that was in doubt. */
function takePause({ reason, callFrames: [{ callFrameId }] }) {
  const site = doubted;
  doubted = null;
  if (!site || reason === 'exception' || reason === 'promiseRejection') return false;
  isSure = true;
  try {
    return call('Debugger.evaluateOnCallFrame', { callFrameId, expression: site.code, silent: true }).result.value !== true;
  } finally {
    isSure = false;
  }
}

module.exports = { asksAgain, isPass, takePause };
