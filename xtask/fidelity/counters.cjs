// Counts the starts of statements and the calls of functions, with no inspector.
//
//   node counters.cjs FOLDER PLACES    rewrites the files in FOLDER, and lists the counters as JSON
//   node --require ./counters.cjs ...  appends the number of each counter that is passed to $COUNTS
//
// It shares no code with the hook, whose answers it is there to check.
'use strict';

const fs = require('node:fs');
const path = require('node:path');

function* keys(object) {
  for (const key in object) yield key;
}

// Jest gives each test file a copy of `process`, and none of the other globals.
function startCounting() {
  const file = fs.openSync(process.env.COUNTS, 'a');
  const hit = (counter) => void fs.writeSync(file, `${counter}\n`);
  // Counts each return to a `for`. The counter before the loop has counted the first pass.
  const rounds = (counter, items) => {
    const protocol = items[Symbol.asyncIterator] ? Symbol.asyncIterator : Symbol.iterator;
    const inner = items[protocol]();
    let hasBegun = false;
    const next = () => {
      if (hasBegun) hit(counter);
      hasBegun = true;
      return inner.next();
    };
    return { [protocol]: () => ({ next, return: inner.return?.bind(inner) }) };
  };
  Object.assign(process, { counterHit: hit, counterRounds: rounds, counterKeys: keys });
}

/** Puts counters into one file. A counter's number is its index in `places`. */
class Inserter {
  /** The text to put before, after and in the place of a node. */
  #edits = new Map();

  constructor(ts, file, text, places) {
    Object.assign(this, { ts, file, text, places });
    this.source = ts.createSourceFile(file, text, ts.ScriptTarget.Latest, true);
  }

  counted() {
    this.#visit(this.source);
    return this.#print(this.source);
  }

  #visit(node) {
    if (this.ts.isFunctionLike(node) && node.body) this.#countCalls(node);
    else if (this.#canCount(node)) this.#countStarts(node);
    node.forEachChild((child) => this.#visit(child));
  }

  #print(node) {
    const { before = '', after = '', inside = '', replace = (gap) => gap } = this.#edits.get(node) ?? {};
    let [printed, at] = ['', node.getStart()];
    node.forEachChild((child) => {
      printed += replace(this.text.slice(at, child.getStart())) + this.#print(child);
      at = child.end;
    });
    printed += this.text.slice(at, node.end);
    return before + (inside ? `{${inside}${printed.slice(1)}` : printed) + after;
  }

  #edit(node, { before = '', after = '', ...rest }) {
    const old = { before: '', after: '', ...this.#edits.get(node) };
    this.#edits.set(node, { ...old, ...rest, before: old.before + before, after: after + old.after });
  }

  #add(node, kind, details) {
    const line = this.source.getLineAndCharacterOfPosition(node.getStart()).line + 1;
    return this.places.push({ file: this.file, line, kind, ...details }) - 1;
  }

  #countCalls(node) {
    const name = this.#nameOf(node);
    if (!name) return;
    const hit = `process.counterHit(${this.#add(node, 'call', { function: name })})`;
    this.#edit(node.body, this.ts.isBlock(node.body) ? { inside: `${hit};` } : { before: `(${hit}, `, after: ')' });
  }

  #nameOf(node) {
    const { ts } = this;
    const { parent } = node;
    const isAssigned = ts.isBinaryExpression(parent) && parent.operatorToken.kind === ts.SyntaxKind.EqualsToken;
    const given = isAssigned ? parent.left.name ?? parent.left : parent.initializer === node ? parent.name : undefined;
    const name = node.name ?? given;
    if (!name || !(ts.isIdentifier(name) || ts.isPrivateIdentifier(name))) return undefined;
    const holder = name.parent.parent;
    return ts.isClassLike(holder) && holder.name ? `${holder.name.text}.${name.text}` : name.text;
  }

  // A line stands for the statement that it starts with.
  #canCount(node) {
    const { ts } = this;
    const start = (node.parent && ts.isLabeledStatement(node.parent) ? node.parent : node).getStart();
    const lead = this.text.slice(this.text.lastIndexOf('\n', start) + 1, start);
    if (!/^\s*(\} else )?$/.test(lead)) return false;
    if (ts.isExpressionStatement(node)) return !ts.isStringLiteral(node.expression);
    if (ts.isForStatement(node)) return Boolean(node.condition);
    if (ts.isVariableStatement(node)) return node.declarationList.declarations.some((one) => one.initializer);
    const others = ['If', 'Return', 'Throw', 'Break', 'Continue', 'Switch', 'While', 'ForOf', 'ForIn'];
    return others.some((kind) => ts[`is${kind}Statement`](node));
  }

  #countStarts(node) {
    const { ts } = this;
    const counter = this.#add(node, this.#kindOf(node), { is_drawn: true, value_line: this.#valueLine(node) });
    const hit = `process.counterHit(${counter})`;
    if (ts.isForStatement(node) || ts.isWhileStatement(node)) {
      return this.#edit(node.condition ?? node.expression, { before: `(${hit}, `, after: ')' });
    }
    if (ts.isForOfStatement(node)) this.#edit(node.expression, { before: `process.counterRounds(${counter}, `, after: ')' });
    if (ts.isForInStatement(node)) {
      this.#edit(node, { replace: (gap) => gap.replace(/\bin\b/, 'of') });
      this.#edit(node.expression, { before: `process.counterRounds(${counter}, process.counterKeys(`, after: '))' });
    }
    const whole = ts.isLabeledStatement(node.parent) ? node.parent : node;
    this.#edit(whole, whole.parent.statements ? { before: `;${hit};` } : { before: `{${hit};`, after: '}' });
  }

  // V8 stops for a declaration where its value starts.
  #valueLine(node) {
    const value = node.declarationList?.declarations[0].initializer;
    return value && this.source.getLineAndCharacterOfPosition(value.getStart()).line + 1;
  }

  // Places are drawn by kind, so that the rare shapes come up as often as the common ones.
  #kindOf(node) {
    const { ts } = this;
    const head = node.statement || node.thenStatement || node.caseBlock ? node.expression ?? node.condition : node;
    const has = (test, part = head) => test(part) || (!ts.isFunctionLike(part) && part.forEachChild((child) => has(test, child)));
    const around = ts.findAncestor(node, (one) => ts.isTryStatement(one) || ts.isFunctionLike(one));
    const marks = {
      'multi-line': head.getText().includes('\n'),
      guarded: around && ts.isTryStatement(around),
      closing: has(ts.isFunctionLike),
      yielding: node.awaitModifier || has((part) => ts.isAwaitExpression(part) || ts.isYieldExpression(part)),
    };
    const name = ts.isVariableStatement(node) ? 'VariableStatement' : ts.SyntaxKind[node.kind];
    return [...Object.keys(marks).filter((mark) => marks[mark]), name].join(' ');
  }
}

function insert(folder, listing) {
  const ts = require(require.resolve('typescript', { paths: [folder] }));
  const places = [];
  for (const file of fs.readdirSync(folder, { recursive: true }).sort()) {
    if (!/(?<!\.d)\.[jt]s$/.test(file)) continue;
    const whole = path.join(folder, file);
    fs.writeFileSync(whole, new Inserter(ts, file, fs.readFileSync(whole, 'utf8'), places).counted());
  }
  fs.writeFileSync(listing, JSON.stringify(places));
}

if (require.main === module) insert(...process.argv.slice(2));
else startCounting();
