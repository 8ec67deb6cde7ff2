// Watches places: the values at every hit, and whether an expectation held.
'use strict';

const { isPass } = require('./passes.cjs');
const { takeRead, variable, checkStack, refusal } = require('./recording.cjs');
const { shared } = require('./session.cjs');

// Any hit may be the last, so all are recorded. After this many, large locals are not.
const FULL_HITS = 3000;
const COSTLY_CHARS = 200;

class Hits {
  #sites = [];
  #counts;
  #leftOut = new Set();
  #hasFailed = false;
  #unsent = [];
  #tunnel;
  #reporter;
  #watch;

  /**
   * @param {import('./tunnel.cjs').Tunnel} tunnel
   * @param {{current: string | null}} reporter
   * @param {any} watch A `HitWatch`.
   */
  constructor(tunnel, reporter, watch) {
    this.#tunnel = tunnel;
    this.#reporter = reporter;
    this.#watch = watch;
    this.#counts = { total: 0, failures: 0, places: watch.places.map(() => 0) };
    const refused = refusal('if', watch.condition) ?? refusal('expect', watch.expect);
    if (refused) tunnel.report({ refused });
    tunnel.methods.site = (site) => {
      site.code = `{ ${site.reading} __casebook.hit(${this.#sites.push(site) - 1}, (__code) => eval(__code)) }`;
      return { condition: site.code };
    };
    shared.takeUnsent = () => this.#unsent.splice(0);
    shared.hit = (index, evaluate) => tunnel.guarded(() => this.#hit(this.#sites[index], evaluate));
  }

  // Returns whether to pause, for casebook to see the whole of the first hit that is false.
  #hit(site, evaluate) {
    const read = takeRead();
    checkStack();
    if (!isPass(site, read)) return true;
    const counts = this.#counts;
    if (counts.total === this.#watch.max_hits) return false;
    const hit = { frame: site.frame, test: this.#reporter.current };
    try {
      if (site.condition && !evaluate(site.condition)) return false;
    } catch (error) {
      hit.error = `\`if\` raised ${shared.errorLine(error)}`;
    }
    hit.number = ++counts.total;
    counts.places[site.place] += 1;
    hit.values = site.expressions.length ? this.#evaluated(site, evaluate) : this.#locals(site, read);
    if (site.expect && !hit.error) Object.assign(hit, this.#judge(site, evaluate));
    if (hit.holds === false) counts.failures += 1;
    if (hit.holds === false && !this.#hasFailed) {
      this.#hasFailed = true;
      this.#unsent = [{ hit }, { counts: { ...counts, places: [...counts.places] } }];
      return true;
    }
    this.#tunnel.report({ hit }, { counts });
    return false;
  }

  #judge(site, evaluate) {
    try {
      const value = evaluate(site.expect);
      const advice = 'is a function, and so always true; call it, or compare it with undefined';
      if (typeof value === 'function') this.#tunnel.report({ refused: `\`expect\` ${advice}` });
      return { holds: Boolean(value) };
    } catch (error) {
      return { error: `\`expect\` raised ${shared.errorLine(error)}` };
    }
  }

  #evaluated(site, evaluate) {
    return site.expressions.map((code, index) => {
      const name = this.#watch.expressions[index];
      try {
        return variable(name, evaluate(code));
      } catch (error) {
        return { name, value: shared.errorLine(error), failed: true };
      }
    });
  }

  #locals(site, read) {
    const values = [];
    site.variables.forEach(({ name, isTopLevel }, index) => {
      if (!(index in read) || this.#leftOut.has(name) || shared.isNoise(name, read[index], isTopLevel)) return;
      const shown = variable(name, read[index]);
      values.push(shown);
      if (this.#counts.total > FULL_HITS && typeof read[index] === 'object' && shown.value.length > COSTLY_CHARS) {
        this.#leftOut.add(name);
        const note = `\`${name}\`: too slow to record after hit ${this.#counts.total}; what is named in \`expressions\` is always recorded`;
        this.#tunnel.report({ note });
      }
    });
    return values;
  }
}

exports.Hits = Hits;
