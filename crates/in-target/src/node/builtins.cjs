// Tells when one of Node's own modules has been loaded. They pass through no loader, but each is
// added to a list.
'use strict';

const { moduleLoadList } = process;
// A test may mock these.
const { defineProperty, setPrototypeOf } = Object;

const actions = new Map();

function set(_target, key, value, list) {
  defineProperty(list, key, { value, writable: true, enumerable: true, configurable: true });
  const action = actions.get(value);
  actions.delete(value);
  if (!actions.size) setPrototypeOf(list, Array.prototype);
  action?.();
  return true;
}

/**
 * @param {string} name
 * @param {() => void} action It runs before whoever has asked for the module gets it, or else now.
 */
exports.whenLoaded = (name, action) => {
  const entry = `NativeModule ${name}`;
  if (moduleLoadList.includes(entry)) return action();
  actions.set(entry, action);
  setPrototypeOf(moduleLoadList, new Proxy([], { set }));
};
