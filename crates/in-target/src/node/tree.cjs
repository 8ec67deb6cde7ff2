// Follows every named function of the user's, and reports the calls of each test as a tree.
'use strict';

const { Follower } = require('./follower.cjs');
const { call: inspect, shared } = require('./session.cjs');

// In one test, a function is followed for so many calls, and all together for so many.
const MAX_CALLS_OF_ONE = 200;
const MAX_CALLS = 3000;
const PAUSE_SECONDS = 5;

class Tree extends Follower {
  #total = 0;
  #root = newRoot(null);
  /** The tree that matters has been sent. */
  #isDone = false;
  /** The functions that have yet to be called. Describing them all would take long. */
  #unmet = [];
  #tunnel;
  #asked;
  #head;

  /**
   * @param {import('./tunnel.cjs').Tunnel} tunnel
   * @param {import('./throws.cjs').Throws} throws
   * @param {any} watch A `CallWatch`.
   * @param {number} head How many calls of a tree are sent.
   */
  constructor(tunnel, throws, watch, head) {
    super(tunnel, throws, { pauseLimit: PAUSE_SECONDS, expressions: watch.expressions });
    this.#tunnel = tunnel;
    this.#asked = watch.lines_of?.number;
    this.#head = head;
    tunnel.methods.expect = ({ functions }) => functions.forEach((one) => this.#expect(one));
    shared.meet = (index, evaluate) => tunnel.guarded(() => this.#meet(this.#unmet[index], evaluate));
  }

  testBegan(test) {
    if (this.#isDone || this.#root.asked) return;
    this.#root = newRoot(test);
    for (const owner of this.owners) this.met(owner);
  }

  testEnded() {
    this.flush();
    if (!this.#root.asked) this.#root = { ...newRoot(null), isBetweenTests: true };
  }

  failed() {
    this.#root.isBetweenTests = false;
    this.flush();
    // The call that is asked for may be in a later test.
    if (!this.#asked || this.#root.asked) this.#finish();
  }

  flush() {
    const root = this.#root;
    if (this.#isDone || (this.#asked ? !root.asked : root.isBetweenTests)) return;
    const calls = depthFirst(this.#asked ? [root.asked] : root.children);
    const kept = new Set();
    for (let index = calls.length - 1; index >= 0 && kept.size < this.#head; index--) {
      for (let one = calls[index]; one && !kept.has(one); one = one.parent) kept.add(one);
    }
    const open = [];
    const closeTo = (depth) => {
      while (open.at(-1)?.enter.depth >= depth) {
        const { enter, ending, lines } = open.pop();
        this.#tunnel.report(...(lines ?? []).map((line) => ({ line })), ...(ending ? [{ leave: { call: enter.call, ...ending } }] : []));
      }
    };
    for (const one of calls.filter((call) => kept.has(call))) {
      closeTo(one.enter.depth);
      this.#tunnel.report({ enter: one.enter });
      open.push(one);
    }
    closeTo(0);
  }

  met(owner) {
    owner.calls = 0;
    if (!this.#isDone && !owner.isArmed) this.arm(owner);
  }

  passing({ isEntry, owner }) {
    const isFull = this.#root.count >= MAX_CALLS;
    // Its calls that are under way are lost too, which only a recursion has.
    if (!isEntry || (owner.calls < MAX_CALLS_OF_ONE && !isFull)) return true;
    const what = isFull ? `calls after the first ${MAX_CALLS}` : `calls of ${owner.name} after its first ${MAX_CALLS_OF_ONE}`;
    if (!this.#root.notes.has(what)) this.#tunnel.report({ note: `${what} in one test or program are not in the tree` });
    this.#root.notes.add(what);
    this.disarm(owner);
    return false;
  }

  began(call, readArguments) {
    const parent = call.caller?.node?.root === this.#root ? call.caller.node : undefined;
    call.number = ++this.#total;
    call.owner.calls += 1;
    call.isWanted = call.number === this.#asked;
    if (call.isWanted) this.recordLines(call);
    const enter = {
      call: call.number,
      depth: parent ? parent.enter.depth + 1 : 0,
      function: call.owner.name,
      file: call.owner.file,
      arguments: readArguments(),
      is_asked_for: call.isWanted,
      test: this.#root.test,
      inside: 0,
    };
    call.node = { enter, parent, root: this.#root, children: [], lines: call.lines?.held };
    (parent ?? this.#root).children.push(call.node);
    this.#root.count += 1;
    if (call.isWanted) this.#root.asked = call.node;
    for (let above = parent; above; above = above.parent) above.enter.inside += 1;
  }

  stepped({ lines }, isNew) {
    if (!isNew) return;
    // Of a long call the first lines are kept, and the last.
    if (lines.held.push(lines.running) > 2 * this.#head) lines.held.splice(this.#head, this.#head / 2);
  }

  slowed() {
    this.#tunnel.report({ note: `results are too slow to read after call ${this.#total}; ask for one with \`call\`` });
  }

  closed(call, ending) {
    if (call.node) call.node.ending = ending;
    if (!call.isWanted) return;
    this.flush();
    this.#finish();
  }

  #finish() {
    this.#isDone = true;
    for (const owner of this.owners) this.disarm(owner);
  }

  #expect({ start, entry, offset }) {
    if (this.#isDone) return;
    const isFrom = (one) => (one.lineNumber - entry.lineNumber || one.columnNumber - entry.columnNumber) >= 0;
    const found = inspect('Debugger.getPossibleBreakpoints', { start, restrictToFunction: true }).locations.find(isFrom);
    if (!found) return;
    const location = { ...start, lineNumber: found.lineNumber, columnNumber: found.columnNumber };
    const condition = `__casebook.meet(${this.#unmet.length}, (__code) => eval(__code))`;
    const { breakpointId } = inspect('Debugger.setBreakpoint', { location, condition });
    this.#unmet.push({ scriptId: start.scriptId, offset, breakpointId });
  }

  // The entry's own breakpoint comes too late for this call, so its condition is run from here.
  #meet({ scriptId, offset, breakpointId }, evaluate) {
    inspect('Debugger.removeBreakpoint', { breakpointId });
    const known = this.owners.length;
    if (!this.#isDone) this.#tunnel.consult('meeting', { scriptId, offset });
    const entry = this.owners[known]?.places.find((place) => place.isEntry);
    return Boolean(entry?.code && evaluate(entry.code));
  }
}

function newRoot(test) {
  return { test, children: [], count: 0, notes: new Set(), asked: null };
}

function depthFirst(roots) {
  const [found, stack] = [[], [...roots].reverse()];
  while (stack.length) {
    found.push(stack.pop());
    stack.push(...[...found.at(-1).children].reverse());
  }
  return found;
}

exports.Tree = Tree;
