// Finds what a statement has written inside an object, by comparing it before and after. It runs no
// getter or proxy trap, and keeps none of the program's objects alive.
'use strict';

const { types } = require('node:util');
const { variable } = require('./recording.cjs');
const { shared } = require('./session.cjs');

// A test may mock these.
const { getOwnPropertyDescriptor, is, keys } = Object;
const { isArray } = Array;
const [mapEntries, setValues] = [Map.prototype.entries, Set.prototype.values];

// How many entries of one variable are compared, in how many objects, and how deep those may lie.
const MAX_ENTRIES = 1500;
const MAX_OBJECTS = 30;
const MAX_DEPTH = 3;
// With more changes than this, the whole object is shown.
const MAX_LISTED = 4;
// So is a list or a collection that takes no more than this.
const SHORT_CHARS = 50;

const ACCESSOR = Symbol('accessor');

const isList = (value) => isArray(value) || types.isTypedArray(value);
const isCollection = (value) => types.isMap(value) || types.isSet(value);
const hasEntries = (value) => typeof value === 'object' && value !== null && !types.isProxy(value) && !types.isModuleNamespaceObject(value);

// Its first keys, each with its value.
function entriesOf(object, limit) {
  const entries = [];
  const read = (key) => {
    const found = getOwnPropertyDescriptor(object, key);
    if (found) entries.push([key, 'value' in found ? found.value : ACCESSOR]);
  };
  if (isCollection(object)) {
    for (const entry of types.isMap(object) ? mapEntries.call(object) : setValues.call(object)) {
      if (entries.length >= limit) break;
      entries.push(types.isMap(object) ? entry : [entry, true]);
    }
  } else if (isList(object)) {
    for (let index = 0, end = Math.min(shared.sizeOf(object), limit); index < end; index++) read(index);
  } else {
    for (const key of keys(object).slice(0, limit)) read(key);
  }
  return entries;
}

function pathTo(name, object, key) {
  if (types.isMap(object)) return `${name}.get(${shared.show(key)})`;
  if (types.isSet(object)) return `${name}.has(${shared.show(key)})`;
  return typeof key === 'string' && /^[a-z_$][\w$]*$/i.test(key) ? `${name}.${key}` : `${name}[${shared.show(key)}]`;
}

/** Which values one object holds. */
class Outline {
  #token;
  #size;
  #limit;
  #isWhole;
  /** The token of each value, by that of its key. */
  #entries = new Map();
  #inner = new Map();

  /**
   * @param {unknown} root
   * @returns {Outline | undefined} That of an object, with the nearest of those inside it.
   */
  static of(root) {
    if (!hasEntries(root)) return undefined;
    const queue = [[root, new Outline(), 0]];
    const seen = new Set([root]);
    let room = MAX_ENTRIES;
    for (const [object, outline, depth] of queue) {
      const entries = entriesOf(object, room);
      outline.#token = shared.token(object);
      outline.#size = isList(object) || isCollection(object) ? shared.sizeOf(object) : null;
      outline.#limit = room;
      outline.#isWhole = (outline.#size ?? entries.length) < room;
      room -= entries.length;
      for (const [key, value] of entries) {
        outline.#entries.set(shared.token(key), shared.token(value));
        if (depth + 1 === MAX_DEPTH || queue.length === MAX_OBJECTS || !hasEntries(value) || seen.has(value)) continue;
        seen.add(value);
        outline.#inner.set(shared.token(key), new Outline());
        queue.push([value, outline.#inner.get(shared.token(key)), depth + 1]);
      }
    }
    return queue[0][1];
  }

  /**
   * @param {string} name
   * @param {unknown} object What the variable holds now.
   * @param {Set<object>} told The objects whose changes have been found under another name.
   * @returns {object[] | undefined} The writes, unless it is another object or none were found.
   */
  writesIn(name, object, told) {
    if (shared.token(object) !== this.#token) return undefined;
    if (told.has(object)) return [];
    const entries = entriesOf(object, this.#isWhole ? this.#limit + MAX_LISTED : this.#limit);
    const unmet = new Set(this.#entries.keys());
    const [changed, inside] = [[], []];
    let hasInner = false;
    for (const [key, value] of entries) {
      const token = shared.token(key);
      if (!unmet.delete(token) || !is(this.#entries.get(token), shared.token(value))) {
        changed.push([key, value]);
      } else if (this.#inner.has(token)) {
        const writes = this.#inner.get(token).writesIn(pathTo(name, object, key), value, told);
        hasInner ||= Boolean(writes);
        inside.push(...(writes ?? []));
      }
    }
    const isResized = this.#size !== null && this.#size !== shared.sizeOf(object);
    if (!changed.length && !unmet.size && !isResized && !hasInner) return undefined;
    told.add(object);
    const own = changed.length || unmet.size || isResized ? this.#describe(name, object, changed, [...unmet], isResized) : [];
    if (own[0]?.name === name) return own;
    return own.length + inside.length > MAX_LISTED ? [variable(name, object)] : [...own, ...inside];
  }

  #describe(name, object, changed, gone, isResized) {
    const whole = variable(name, object);
    if (this.#size !== null && whole.value.length <= SHORT_CHARS) return [whole];
    // In the part of an object that is compared, an entry may only have moved in or out.
    const isUnsure = (!this.#isWhole && (isResized || gone.length > 0)) || gone.some((key) => Object(key) === key);
    const isMany = changed.length + gone.length > MAX_LISTED || changed.some(([, value]) => value === ACCESSOR);
    const isOnlyResized = !changed.length && (isList(object) || !gone.length);
    if (isUnsure || isMany || isOnlyResized) {
      return [isResized && this.#size ? variable(`${name}.${isList(object) ? 'length' : 'size'}`, shared.sizeOf(object)) : whole];
    }
    const deleted = (key) => ({ name: pathTo(name, object, key), value: types.isSet(object) ? 'false' : '(deleted)' });
    return [...changed.map(([key, value]) => variable(pathTo(name, object, key), value)), ...gone.map(deleted)];
  }
}

exports.Outline = Outline;
