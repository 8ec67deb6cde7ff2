// This thread's own inspector. Its answers and its events are synchronous.
'use strict';

const inspector = require('node:inspector');

const { Error } = globalThis;
const { captureStackTrace } = Error;

const session = new inspector.Session();
session.connect();

/**
 * @param {string} method
 * @param {object} [params]
 * @returns {any} Its result. A refusal is thrown.
 */
function call(method, params) {
  let outcome;
  session.post(method, params, (error, result) => { outcome = { error, result }; });
  if (!outcome) throw new Error(`${method} did not finish at once`);
  if (outcome.error) throw new Error(outcome.error.message.replace(/^Inspector error -?\d+: /, ''));
  return outcome.result;
}

let passed;

/** The object that every context knows as `__casebook`. */
const shared = require('./values.cjs')(require('node:util'));
shared.pass = (...values) => { passed = values; };
inspector[Symbol.for('casebook')] = shared;

const contexts = new Map();

/**
 * Declares `__casebook` in a context. A constant is no property of the program's global object.
 * @param {number | undefined} contextId
 * @returns {boolean} Whether it is there.
 */
function enter(contextId) {
  if (!contexts.has(contextId)) {
    contexts.set(contextId, true);
    const expression = "const __casebook = require('node:inspector')[Symbol.for('casebook')]";
    call('Runtime.evaluate', { expression, contextId, includeCommandLineAPI: true, silent: true });
    const check = { expression: 'typeof __casebook.pass', contextId, silent: true };
    contexts.set(contextId, call('Runtime.evaluate', check).result.value === 'function');
  }
  return contexts.get(contextId);
}

function primitiveOf({ type, value, unserializableValue: text }) {
  if (text === undefined) return value;
  return type === 'bigint' ? BigInt(text.slice(0, -1)) : Number(text);
}

/**
 * @param {...any} remotes Values as the inspector describes them, all from one context.
 * @returns {any[]} The values themselves.
 */
function resolve(...remotes) {
  const holder = remotes.find((remote) => remote.objectId)?.objectId;
  if (!holder) return remotes.map(primitiveOf);
  const args = remotes.map(({ objectId, unserializableValue, value }) => ({ objectId, unserializableValue, value }));
  passed = undefined;
  call('Runtime.callFunctionOn', {
    objectId: holder,
    functionDeclaration: 'function (...all) { __casebook.pass(...all) }',
    arguments: args,
    silent: true,
  });
  const values = passed ?? [];
  passed = undefined;
  return values;
}

/**
 * @param {Promise<unknown>} promise
 * @returns {[string, unknown]} Its state and its result.
 */
function stateOf(promise) {
  const objectGroup = 'casebook-promise';
  shared.promise = promise;
  const { objectId } = call('Runtime.evaluate', { expression: '__casebook.promise', objectGroup }).result;
  shared.promise = undefined;
  const { internalProperties } = call('Runtime.getProperties', { objectId, ownProperties: true });
  const slot = (name) => internalProperties.find((one) => one.name === name).value;
  const state = [slot('[[PromiseState]]').value, ...resolve(slot('[[PromiseResult]]'))];
  call('Runtime.releaseObjectGroup', { objectGroup });
  return state;
}

/**
 * @param {number} [limit]
 * @returns {NodeJS.CallSite[]} The stack, and after it the functions that await it.
 */
function callSites(limit = Infinity) {
  const { stackTraceLimit } = Error;
  const prepare = Object.getOwnPropertyDescriptor(Error, 'prepareStackTrace');
  const holder = {};
  try {
    Object.defineProperty(Error, 'prepareStackTrace', { value: (_, sites) => sites, configurable: true });
    Error.stackTraceLimit = limit;
    captureStackTrace(holder);
    return Array.isArray(holder.stack) ? holder.stack : [];
  } finally {
    Error.stackTraceLimit = stackTraceLimit;
    if (prepare) Object.defineProperty(Error, 'prepareStackTrace', prepare);
    else delete Error.prepareStackTrace;
  }
}

/**
 * @param {NodeJS.CallSite} site
 * @returns {boolean} Whether it is a condition's, the hook's or Node's own.
 */
const isOurs = (site) => site.isEval() || [__dirname, 'node:'].some((start) => site.getFileName()?.startsWith(start));

// It has no file, so that no pattern hides it from the debugger.
const pauseHere = require('node:vm').runInThisContext('(function casebookPause() { debugger; })', { filename: '' });

module.exports = { session, call, shared, enter, resolve, stateOf, callSites, isOurs, pauseHere };
