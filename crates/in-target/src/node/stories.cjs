// Keeps one call of each of a few functions, line by line: the last that ran the line that matters.
'use strict';

const { UNREPORTED } = require('./activations.cjs');
const { Follower } = require('./follower.cjs');

// In one step of a test, a function has its values read at so many places. A call that is then
// under way is followed without them, up to the second number.
const READ_PASSES = 300;
const BLIND_PASSES = 900;
// The places of all the functions together, in one test or between two.
const MAX_PASSES = 4000;
const PAUSE_SECONDS = 1.5;

class Stories extends Follower {
  #isOn = true;
  #passes = 0;
  /** The best call so far, by the index of its story. */
  #kept = new Map();
  /** The same, from outside any test. */
  #keptOutside = new Map();
  #isInTest = false;

  /**
   * @param {import('./tunnel.cjs').Tunnel} tunnel
   * @param {import('./throws.cjs').Throws} throws
   */
  constructor(tunnel, throws) {
    super(tunnel, throws, { pauseLimit: PAUSE_SECONDS });
  }

  /** @param {boolean} isWanted Whether the calls of the test that begins are. */
  enterTest(isWanted) {
    this.#isInTest = true;
    this.#isOn = isWanted;
    this.#kept.clear();
    if (!isWanted) for (const owner of this.owners) this.disarm(owner);
    if (!isWanted) return;
    this.#passes = 0;
    this.pauseSeconds = 0;
    this.renew();
  }

  leaveTest() {
    this.#isInTest = false;
    this.#isOn = true;
    this.renew();
  }

  /** A step begins, and gives each function a new allowance. */
  renew() {
    for (const owner of this.owners) this.met(owner);
  }

  /** @returns {{inside: object[], outside: object[]}} The calls from the test, and from before it. */
  take() {
    return { inside: this.#isInTest ? [...this.#kept.values()] : [], outside: [...this.#keptOutside.values()] };
  }

  met(owner) {
    owner.passes = 0;
    if (this.#isOn && this.#passes < MAX_PASSES && !owner.isArmed) this.arm(owner);
  }

  isSpeculating() {
    return true;
  }

  passing(place) {
    const { owner } = place;
    if (++this.#passes > MAX_PASSES) {
      // What has been kept is from long before any failure.
      for (const one of this.owners) this.disarm(one);
      this.#current().clear();
      return false;
    }
    if (++owner.passes <= READ_PASSES) return true;
    const open = [...owner.needing].filter((call) => call.lines);
    if (!open.length || owner.passes > BLIND_PASSES) {
      // The call that is given up came after any that has been kept.
      if (open.length) this.#current().delete(owner.story);
      else if (this.#current().has(owner.story)) this.#current().get(owner.story).isEarly = true;
      this.disarm(owner);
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

  began(call, readArguments) {
    if (call.owner.passes > READ_PASSES) return;
    call.number = 0;
    this.recordLines(call);
    call.arguments = readArguments();
  }

  stepped({ lines }, isNew) {
    if (isNew) lines.held.push(lines.running);
  }

  closed({ owner, lines, arguments: given }, ending) {
    if (!lines || ending.raised === UNREPORTED) return;
    const hasKeyLine = lines.visits.has(owner.keyLine);
    if (!hasKeyLine && this.#current().get(owner.story)?.hasKeyLine) return;
    this.#current().set(owner.story, {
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
}

exports.Stories = Stories;
