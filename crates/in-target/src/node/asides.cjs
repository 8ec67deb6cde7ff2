// What is thrown and logged on the way to a failure, by place.
'use strict';

const { format } = require('node:util');
const { call, shared, callSites, isOurs } = require('./session.cjs');

const LEVELS = ['debug', 'error', 'info', 'log', 'warn'];
const MAX_PLACES = 50;
const MAX_FRAMES = 30;
const MAX_TEXT = 300;

class Asides {
  /** The last throw from each stack, oldest first. */
  #throws = new Map();
  #logs = new Map();
  #consoles = new WeakSet();
  #tunnel;

  /**
   * @param {import('./tunnel.cjs').Tunnel} tunnel
   * @param {import('./throws.cjs').Throws} throws
   */
  constructor(tunnel, throws) {
    this.#tunnel = tunnel;
    throws.onKept = (error, frames, awaiters) => this.#onThrow(error, frames, awaiters);
    shared.hear = (console) => this.#hear(console);
    // A runner gives each file a console, and a test may spy on it as soon as that file runs.
    tunnel.scriptTakers.push(({ executionContextId: contextId, isUnreachable }) => {
      if (!isUnreachable) call('Runtime.evaluate', { expression: '__casebook.hear(console)', contextId, silent: true, disableBreaks: true });
    });
  }

  clear() {
    this.#throws.clear();
    this.#logs.clear();
  }

  /**
   * @param {unknown} failure
   * @returns {{throws: object[], logs: object[]}}
   */
  take(failure) {
    const throws = [...this.#throws.values()].map(({ token, ...rest }) => ({ ...rest, isFailure: token === shared.token(failure) }));
    return { throws, logs: [...this.#logs.values()] };
  }

  #onThrow(error, frames, awaiters) {
    const own = frames.filter((frame) => this.#tunnel.isUsers(frame)).map((frame) => frame.location);
    const places = [...own, ...awaiters].slice(0, MAX_FRAMES);
    const text = shared.errorLine(error).slice(0, MAX_TEXT);
    keep(this.#throws, places.map((one) => `${one.scriptId ?? one.url}:${one.lineNumber}:${one.columnNumber}`).join(), { token: shared.token(error), text, places });
  }

  #hear(console) {
    if (this.#consoles.has(console)) return;
    this.#consoles.add(console);
    for (const level of LEVELS) {
      const found = Object.getOwnPropertyDescriptor(console, level);
      if (typeof found?.value !== 'function' || !found.writable) continue;
      console[level] = new Proxy(found.value, {
        apply: (real, self, values) => {
          this.#tunnel.guarded(() => this.#onLog(level, values));
          return Reflect.apply(real, self, values);
        },
      });
    }
  }

  #onLog(level, values) {
    const isUsers = (site) => !isOurs(site) && /^(file:|\/)/.test(site.getFileName() ?? '') && !site.getFileName().includes('/node_modules/');
    const site = callSites(MAX_FRAMES).find(isUsers);
    if (!site) return;
    const place = { url: site.getFileName(), lineNumber: site.getLineNumber() - 1, columnNumber: site.getColumnNumber() - 1 };
    const key = `${place.url}:${place.lineNumber}`;
    // Node's own formatting would run the program's getters a second time.
    const text = format(...values.map((value) => (Object(value) === value ? shared.show(value) : value))).slice(0, MAX_TEXT);
    keep(this.#logs, key, { place, text: level === 'log' ? text : `${level.toUpperCase()} ${text}`, count: (this.#logs.get(key)?.count ?? 0) + 1 });
  }
}

function keep(latest, key, value) {
  latest.delete(key);
  latest.set(key, value);
  if (latest.size > MAX_PLACES) latest.delete(latest.keys().next().value);
}

exports.Asides = Asides;
