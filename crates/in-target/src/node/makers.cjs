// Finds the calls that were the first to return a piece of only one side of a failed comparison.
'use strict';

const { shared } = require('./session.cjs');

const MAX_PIECE = 200;

class Makers {
  /** The first such piece of each function, by the index of its story. */
  #made = new Map();
  #sides;

  /** @param {string[]} sides Those of the comparison, from an earlier run. */
  constructor(sides) {
    this.#sides = sides;
  }

  clear() {
    this.#made.clear();
  }

  /** @returns {{story: number, piece: string}[]} */
  take() {
    return [...this.#made].map(([story, piece]) => ({ story, piece }));
  }

  /**
   * @param {any} call
   * @param {Map<string, unknown>} variables
   */
  began(call, variables) {
    const given = call.owner.parameters.map((name) => variables.get(name));
    call.given = given.filter((value) => typeof value === 'string' || typeof value === 'number').map(String);
  }

  /**
   * @param {any} call
   * @param {unknown} result
   */
  returning(call, result) {
    call.piece = this.#pieceOf(result);
  }

  /**
   * @param {any} call
   * @param {boolean} hasReturned
   * @returns {boolean} Whether it made its piece, and had it neither as an argument nor from a call.
   */
  closed(call, hasReturned) {
    const { caller, hasInnerPiece, given, owner } = call;
    const piece = hasReturned ? call.piece : undefined;
    if (caller) caller.hasInnerPiece ||= hasInnerPiece || Boolean(piece);
    if (!piece || hasInnerPiece || given.some((one) => one.includes(piece))) return false;
    if (!this.#made.has(owner.story)) this.#made.set(owner.story, piece.slice(0, MAX_PIECE));
    return true;
  }

  #pieceOf(value) {
    if (value === null || ['undefined', 'boolean', 'function'].includes(typeof value)) return undefined;
    const text = (typeof value === 'string' ? value : shared.show(value)).trim();
    const having = this.#sides.filter((side) => (typeof value === 'number' ? side === text : side.includes(text)));
    return text && having.length === 1 ? text : undefined;
  }
}

exports.Makers = Makers;
