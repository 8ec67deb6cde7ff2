// Lends this thread's inspector to casebook's Node adapter. `in_target::protocol` has the rules.
'use strict';

const { setImmediate } = require('node:timers');
const { session, call, enter, pauseHere } = require('./session.cjs');

const uptime = process.uptime.bind(process);

const RESUMING = /^Debugger\.(resume|step\w+)$/;

class Tunnel {
  /** What casebook may call besides the inspector, by the name after `Casebook.`. */
  methods = {
    holdFor: ({ patterns }) => {
      this.#libraries = patterns.map((pattern) => new RegExp(pattern));
      this.#ignored.clear();
    },
  };

  /** Each is given a pause, and returns true if that needs no more attention. */
  pauseTakers = [];

  /** Each is called before a script of the user's runs. */
  scriptTakers = [];

  /** Called when casebook has rung. */
  onRing = () => {};

  /** If set, it hears how many seconds each piece of our work has taken. */
  onSpent = null;

  /** V8 forgets a step at any pause, so casebook must then hear of all. */
  isStepping = false;

  #channel;
  #urls = new Map();
  #libraries = [];
  /** The first script of each URL and text, and those of them that casebook has no use for. */
  #originals = new Map();
  #ignored = new Set();
  #isServing = false;
  #isRung = false;
  #isTiming = false;
  /** Why `pauseHere` is being called. */
  #occasion = null;
  /** casebook has asked for the next pause. */
  #isAsked = false;

  /** @param {import('./channel.cjs').Channel} channel */
  constructor(channel) {
    this.#channel = channel;
    session.on('Debugger.scriptParsed', ({ params }) => params.url && this.guarded(() => this.#onScript(params)));
    process.on('exit', () => channel.send());
    session.on('Debugger.paused', ({ params }) => this.guarded(() => this.#onPause(params)));
    session.on('Debugger.breakpointResolved', (event) => channel.send(event));
  }

  /** @param {...object} messages Those of the protocol. */
  report(...messages) {
    this.#channel.send(...messages.map((params) => ({ method: 'Casebook.report', params })));
  }

  /** The program must not see an error of ours. */
  guarded(action) {
    const since = this.onSpent && !this.#isTiming ? uptime() : null;
    this.#isTiming ||= since !== null;
    try {
      return action();
    } catch (error) {
      const isOverflow = error instanceof RangeError;
      this.report({ gap: isOverflow ? 'its stack overflowed, so some of its steps were not seen' : `casebook's hook failed with ${error}` });
      return false;
    } finally {
      if (since !== null) {
        this.#isTiming = false;
        this.onSpent(uptime() - since);
      }
    }
  }

  /** Whether a frame of a pause is in the user's code. */
  isUsers({ location }) {
    const url = this.#urls.get(location.scriptId) ?? '';
    return /^(file:|\/)/.test(url) && !url.includes('/node_modules/');
  }

  /** @param {RegExp} pattern For the URL of a script. */
  hasLoaded(pattern) {
    return [...this.#urls.values()].some((url) => pattern.test(url));
  }

  /** Listens to casebook until it has finished. */
  attend() {
    this.#isRung = true;
    while (this.#isRung && !this.#isServing) {
      this.#isRung = false;
      if (this.#serve('Casebook.attending', {}).params?.pauses) this.#pauseSoon();
    }
  }

  /** Tells casebook of an event of our own, which needs no answer. */
  tell(name, params) {
    this.#channel.send({ method: `Casebook.${name}`, params });
  }

  /** The same, and listens until casebook has dealt with it. */
  consult(name, params) {
    if (!this.#isServing) this.#serve(`Casebook.${name}`, params);
  }

  #pauseSoon() {
    this.#isAsked = true;
    call('Debugger.pause');
    // An event loop with nothing to do would never get there.
    setImmediate(() => {}).unref();
  }

  /** Pauses for casebook, which is told `occasion`. */
  pause(occasion) {
    this.#occasion = occasion;
    pauseHere();
    this.#occasion = null;
  }

  #onScript(script) {
    const { scriptId, url, executionContextId, hash } = script;
    if (url === 'casebook:ring') {
      this.onRing();
      return this.attend();
    }
    this.#urls.set(scriptId, url);
    if (url.startsWith('node:')) return this.#channel.defer({ method: 'Debugger.scriptParsed', params: { scriptId, url, executionContextId } });
    script.isUnreachable = !enter(executionContextId);
    const isUsers = this.isUsers({ location: script });
    if (isUsers) for (const take of this.scriptTakers) take(script);
    const key = `${hash} ${url}`;
    script.original = isUsers ? this.#originals.get(key) : undefined;
    if (isUsers && !script.original) this.#originals.set(key, scriptId);
    else script.sourceMapURL = '';
    const isWanted = isUsers ? !this.#ignored.has(key) : this.#libraries.some((pattern) => pattern.test(url));
    if (!isWanted || this.#isServing) return this.#channel.defer({ method: 'Debugger.scriptParsed', params: script });
    if (this.#serve('Debugger.scriptParsed', { ...script, isHeld: true }).params?.ignores) this.#ignored.add(key);
  }

  #onPause(pause) {
    const occasion = this.#occasion;
    this.#occasion = null;
    if (occasion?.take) return occasion.take(pause);
    if (!occasion && this.pauseTakers.some((take) => take(pause)) && !this.#isAsked) return;
    if (occasion || this.#isAsked) pause.callFrames = this.#programsFrames(pause.callFrames);
    this.#isAsked = false;
    const { method } = this.#serve('Debugger.paused', { ...pause, ...occasion });
    this.isStepping = Boolean(method?.startsWith('Debugger.step')) && !occasion;
    if (this.isStepping) call(method);
  }

  // Without any, a frame that is in no script stands for the event loop.
  #programsFrames(frames) {
    const urls = frames.map(({ location }) => this.#urls.get(location.scriptId) ?? __dirname);
    if (urls.some((url) => !url.startsWith('node:') && !url.includes(__dirname))) {
      return frames.slice(urls.findIndex((url) => !url.includes(__dirname)));
    }
    const location = { scriptId: '' };
    return [{ ...frames[0], functionName: '', location, functionLocation: location, scopeChain: [], this: {}, returnValue: undefined }];
  }

  // Returns the call with which casebook has let the thread go.
  #serve(method, params) {
    const wasServing = this.#isServing;
    this.#isServing = true;
    try {
      this.#channel.send({ method, params, listens: true });
      for (let request; (request = this.#channel.receive()); ) {
        if (request.method === 'Casebook.go' || RESUMING.test(request.method)) return request;
        this.#channel.send({ id: request.id, ...this.#answer(request) });
      }
      call('Debugger.disable');
      return {};
    } finally {
      this.#isServing = wasServing;
    }
  }

  #answer({ method, params }) {
    try {
      const own = method.startsWith('Casebook.') && this.methods[method.slice('Casebook.'.length)];
      return { result: (own ? own(params) : call(method, params)) ?? {} };
    } catch (error) {
      return { error: { message: error.message } };
    }
  }
}

exports.Tunnel = Tunnel;
