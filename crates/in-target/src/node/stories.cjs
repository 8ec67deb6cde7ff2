// Keeps one call of each of a few functions, line by line: the one that made the wrong value, or else
// the last that ran the line that matters.
'use strict';

const { UNREPORTED } = require('./activations.cjs');
const { Follower } = require('./follower.cjs');
const { Makers } = require('./makers.cjs');
const { call: inspect, shared } = require('./session.cjs');

// In one step of a test, a function has its values read at so many places. A call that is then
// under way is followed without them, up to the second number.
const READ_PASSES = 300;
const BLIND_PASSES = 900;
// The places of all the functions together, in one test or between two.
const MAX_PASSES = 4000;
const PAUSE_SECONDS = 1.5;
// In one test, so many calls are counted to get to a function's last few.
const MAX_COUNTED = 3000;
const LAST_CALLS = 5;
// In one test, the functions that have no story are followed through so many places.
const OTHERS_PASSES = 600;

class Stories extends Follower {
  #isOn = true;
  #passes = 0;
  /** The best call so far, by the index of its story. */
  #kept = new Map();
  /** The same, from outside any test. */
  #keptOutside = new Map();
  #isInTest = false;
  #counted = 0;
  #othersPasses = 0;
  /** It is null while not every function that may return a piece of the wrong value is followed. */
  #makers = null;
  #allMakers;
  #storyCount;

  /**
   * @param {import('./tunnel.cjs').Tunnel} tunnel
   * @param {import('./throws.cjs').Throws} throws
   * @param {any} watch A `CoverageWatch`.
   */
  constructor(tunnel, throws, { stories, others, compared }) {
    super(tunnel, throws, { pauseLimit: PAUSE_SECONDS });
    this.#storyCount = stories.length;
    this.#allMakers = others && compared.length ? new Makers(compared) : null;
    this.#makers = this.#allMakers;
    shared.count = (index, evaluate) => tunnel.guarded(() => this.#count(this.owners[index], evaluate));
  }

  /** @param {boolean} isWanted Whether the calls of the test that begins are. */
  enterTest(isWanted) {
    this.#isInTest = true;
    this.#isOn = isWanted;
    this.#kept.clear();
    this.#allMakers?.clear();
    if (!isWanted) for (const owner of this.owners) this.disarm(owner);
    if (!isWanted) return;
    this.#passes = 0;
    this.#counted = 0;
    this.#othersPasses = 0;
    this.pauseSeconds = 0;
    for (const owner of this.owners) owner.begun = 0;
    this.renew();
  }

  leaveTest() {
    this.#isInTest = false;
    this.#isOn = true;
    this.renew();
  }

  /** A step begins, and gives each function a new allowance. */
  renew() {
    if (this.#othersPasses < OTHERS_PASSES) this.#makers = this.#allMakers;
    for (const owner of this.owners) this.met(owner);
  }

  /** @returns {{inside: object[], outside: object[], made?: object[]}} The calls from the test, and from before it. */
  take() {
    const inside = this.#isInTest ? [...this.#kept.values()] : [];
    return { inside, outside: [...this.#keptOutside.values()], made: this.#allMakers?.take() };
  }

  met(owner) {
    owner.passes = 0;
    owner.begun ??= 0;
    const hasRoom = this.#passes < MAX_PASSES && (this.#hasStory(owner) || this.#makers);
    if (this.#isOn && hasRoom && !owner.isArmed) this.arm(owner);
  }

  arm(owner) {
    stopCounting(owner);
    super.arm(owner);
  }

  disarm(owner) {
    stopCounting(owner);
    super.disarm(owner);
  }

  isSpeculating() {
    return true;
  }

  passing(place) {
    const { owner } = place;
    if (!this.#hasStory(owner)) {
      if (++this.#othersPasses > OTHERS_PASSES) this.#giveUpMakers();
      return owner.isArmed;
    }
    if (place.isEntry) owner.begun += 1;
    if (++this.#passes > MAX_PASSES) {
      // What has been kept is from long before any failure.
      for (const one of this.owners) this.disarm(one);
      for (const [story, kept] of this.#current()) if (!kept.isMaker) this.#current().delete(story);
      return false;
    }
    if (++owner.passes <= READ_PASSES) return true;
    const open = [...owner.needing].filter((call) => call.lines);
    if (!open.length || owner.passes > BLIND_PASSES) {
      const kept = this.#current().get(owner.story);
      const wantsLast = !kept?.isMaker && this.#canReachLast(owner);
      if (wantsLast && place.isEntry && !open.length && isAmongLast(owner)) {
        owner.passes = 1;
        return true;
      }
      // The call that is given up came after any that has been kept.
      if (kept && !kept.isMaker && open.length) this.#current().delete(owner.story);
      else if (kept && !kept.isMaker) kept.isEarly = true;
      this.disarm(owner);
      this.#giveUpMakers();
      if (wantsLast) this.#startCounting(owner);
      return false;
    }
    for (const { lines } of open.filter((call) => !call.lines.isBlind)) {
      lines.isBlind = true;
      // The values of a loop would be those of some round in its middle.
      for (const line of lines.held) if (lines.visits.get(line.line) > 1) line.changes = [];
    }
    // With one call under way, each place has only to be seen once more.
    if (open.length === 1 && open[0].lines.visits.has(place.line)) this.skip(place);
    return true;
  }

  began(call, readArguments, _evaluate, variables) {
    this.#allMakers?.began(call, variables);
    if (!this.#hasStory(call.owner) || call.owner.passes > READ_PASSES) return;
    call.number = 0;
    this.recordLines(call);
    call.arguments = readArguments();
  }

  stepped({ lines }, isNew) {
    if (isNew) lines.held.push(lines.running);
  }

  returning(call, result) {
    this.#makers?.returning(call, result);
  }

  closed(call, ending) {
    const { owner, lines, arguments: given } = call;
    const isMaker = this.#makers?.closed(call, !ending.raised);
    if (!lines || ending.raised === UNREPORTED) return;
    const hasKeyLine = lines.visits.has(owner.keyLine);
    const kept = this.#current().get(owner.story);
    if (kept?.isMaker || (kept?.hasKeyLine && !hasKeyLine && !isMaker)) return;
    this.#current().set(owner.story, {
      isMaker,
      hasKeyLine,
      story: owner.story,
      placed: owner.places.map((place) => place.line),
      arguments: given,
      lines: lines.held,
      leave: ending,
    });
  }

  #current() {
    return this.#isInTest ? this.#kept : this.#keptOutside;
  }

  #hasStory(owner) {
    return owner.story < this.#storyCount;
  }

  #giveUpMakers() {
    this.#makers = null;
    for (const owner of this.owners) if (!this.#hasStory(owner)) this.disarm(owner);
  }

  // Where the first place is in a loop, its passes are no calls.
  #canReachLast({ calls, begun, startsWithLoop }) {
    const hasRoom = this.#passes < MAX_PASSES / 2 && this.#counted + calls - begun <= MAX_COUNTED;
    return hasRoom && begun <= calls && !startsWithLoop;
  }

  #startCounting(owner) {
    const { location } = owner.places.find((place) => place.isEntry);
    const condition = `__casebook.count(${this.owners.indexOf(owner)}, (__code) => eval(__code))`;
    owner.counter = inspect('Debugger.setBreakpoint', { location, condition }).breakpointId;
  }

  // The entry's own breakpoint comes too late for this call, so its condition is run from here.
  #count(owner, evaluate) {
    this.#counted += 1;
    owner.begun += 1;
    if (!isAmongLast(owner)) return false;
    owner.begun -= 1;
    owner.passes = 0;
    this.arm(owner);
    return evaluate(owner.places.find((place) => place.isEntry).code);
  }
}

const isAmongLast = ({ begun, calls }) => begun > calls - LAST_CALLS;

function stopCounting(owner) {
  if (owner.counter) inspect('Debugger.removeBreakpoint', { breakpointId: owner.counter });
  owner.counter = null;
}

exports.Stories = Stories;
