// Runs inside the debugged program and describes its values as DAP variables. It calls no getter,
// proxy trap or custom inspector of the program's, unless CASEBOOK_RUN_REPR asks for inspectors.
'use strict';

/** @param {typeof import('node:util')} util */
module.exports = (util) => {
  const { types, inspect, stripVTControlCharacters } = util;
  // A test may mock these.
  const { Object, Reflect, Array, Map, Set, WeakMap, Math, Number, String, RegExp, Error } = globalThis;
  const { getTime, toISOString } = Date.prototype;
  const sourceOf = Function.prototype.toString;
  const [mapEntries, setEntries] = [Map.prototype.entries, Set.prototype.entries];
  const [mapSize, setSize] = [Map, Set].map((type) => Object.getOwnPropertyDescriptor(type.prototype, 'size').get);
  const typedLength = Object.getOwnPropertyDescriptor(Object.getPrototypeOf(Uint8Array.prototype), 'length').get;
  // These keep their contents where only Node finds them, and hold nothing of the program's.
  const PURE = [Buffer, URL, URLSearchParams, ArrayBuffer, DataView, Number, String, Boolean].map((type) => type.prototype);
  const RUNS_INSPECT = process.env.CASEBOOK_RUN_REPR === '1';
  // The adapter's own references are below this.
  const FIRST_REFERENCE = 1_000_000;
  const MAX_CAUSES = 3;
  const MAX_OBJECTS = 500;
  const MAX_CHILDREN = 1000;
  const MAX_PREVIEW = 2000;
  const SHOWN = 20;
  const WRAPPER = ['exports', 'require', 'module', '__filename', '__dirname'];
  const STYLE = {
    depth: 2, breakLength: Infinity, compact: 3, maxArrayLength: SHOWN, maxStringLength: 200,
    getters: false, customInspect: false, showProxy: true, showHidden: false, colors: false,
  };
  let held = [];
  let lastError = held;
  const remembered = new Map();

  const isObject = (value) => Object(value) === value;
  const isList = (value) => Array.isArray(value) || types.isTypedArray(value);
  const isCollection = (value) => types.isMap(value) || types.isSet(value);
  const own = (object, key) => Object.getOwnPropertyDescriptor(object, key);

  const inherited = (object, key) => {
    for (; isObject(object) && !types.isProxy(object); object = Object.getPrototypeOf(object)) {
      const found = own(object, key);
      if (found) return found.value;
    }
  };

  const typeOf = (value) => {
    if (types.isProxy(value)) return 'Proxy';
    if (value === null) return 'null';
    if (typeof value !== 'object') return typeof value;
    const name = inherited(inherited(value, 'constructor'), 'name');
    return typeof name === 'string' && name ? name : 'Object';
  };

  const isError = (value) => {
    if (types.isNativeError(value)) return true;
    for (; isObject(value) && !types.isProxy(value); value = Object.getPrototypeOf(value)) {
      if (value === Error.prototype) return true;
    }
    return false;
  };

  // To name `Headers` would load all of fetch, so its tag has to do.
  const isPure = (value) =>
    PURE.includes(Object.getPrototypeOf(value)) || (typeOf(value) === 'Headers' && inherited(value, Symbol.toStringTag) === 'Headers');

  // Stands for a value in comparisons, without keeping it alive.
  const tokens = new WeakMap();
  const token = (value) => (isObject(value) ? (tokens.has(value) ? tokens : tokens.set(value, {})).get(value) : value);

  const named = (type, plain, text) => (type === plain ? text : `${type} ${text}`);
  const counted = (count, what) => (count > 0 ? [`... ${count} more ${what}${count === 1 ? '' : 's'}`] : []);
  const enclosed = (open, parts, close) => (parts.length ? `${open} ${parts.join(', ')} ${close}` : open + close);
  const sizeOf = (value) => {
    if (Array.isArray(value)) return value.length;
    return (types.isMap(value) ? mapSize : types.isSet(value) ? setSize : typedLength).call(value);
  };

  // An error's name and message. A getter of the program's is run only if `mayAsk`.
  const headline = (error, mayAsk) => {
    const isOwnKind = typeOf(error) === 'DOMException';
    const read = (key) => (mayAsk || isOwnKind ? error[key] : inherited(error, key));
    const text = (value) => (isObject(value) ? render(value) : String(value ?? '')).slice(0, 10 * MAX_PREVIEW);
    return [typeOf(error) === 'Error' ? text(read('name') ?? 'Error') : typeOf(error), text(read('message'))];
  };

  // The text for a kind of object that keeps its contents out of its properties.
  const builtIn = (value, type) => {
    if (typeof value === 'function') {
      const name = inherited(value, 'name');
      const title = typeof name === 'string' && name;
      if (sourceOf.call(value).startsWith('class')) return `[class ${title || '(anonymous)'}]`;
      return `[${types.isAsyncFunction(value) ? 'Async' : ''}${types.isGeneratorFunction(value) ? 'Generator' : ''}Function${title ? `: ${title}` : ' (anonymous)'}]`;
    }
    if (types.isDate(value)) return Number.isNaN(getTime.call(value)) ? 'Invalid Date' : toISOString.call(value);
    if (types.isRegExp(value)) return inspect(new RegExp(value));
    if (isError(value)) return headline(value).filter(Boolean).join(': ');
    if (isPure(value)) return inspect(value, { ...STYLE, customInspect: true });
    if (types.isWeakMap(value) || types.isWeakSet(value)) return `${type} { <items unknown> }`;
  };

  const entriesOf = (value, show) => {
    const size = sizeOf(value);
    const parts = [];
    if (isList(value)) {
      for (let index = 0; index < Math.min(size, SHOWN); index++) parts.push(slot(own(value, index), show));
    } else {
      for (const [key, item] of (types.isMap(value) ? mapEntries : setEntries).call(value)) {
        if (parts.length === SHOWN) break;
        parts.push(types.isMap(value) ? `${show(key)} => ${show(item)}` : show(item));
      }
    }
    return [...parts, ...counted(size - parts.length, 'item')];
  };

  const slot = (found, show) => {
    if (!found) return '<empty>';
    return 'value' in found ? show(found.value) : `[${[found.get && 'Getter', found.set && 'Setter'].filter(Boolean).join('/')}]`;
  };

  const propertiesOf = (value, show) => {
    if (isList(value) && sizeOf(value) > MAX_CHILDREN) return [];
    const isShown = (key) => {
      if (isList(value) && typeof key === 'string' && /^\d+$/.test(key)) return false;
      if (isError(value) && ['cause', 'errors'].includes(key)) return true;
      if (isError(value) && ['name', 'message', 'stack'].includes(key)) return false;
      return types.isModuleNamespaceObject(value) ? typeof key === 'string' : own(value, key).enumerable;
    };
    const keys = Reflect.ownKeys(value).filter(isShown);
    const first = keys.length > 5 * SHOWN ? keys.slice(0, SHOWN) : keys;
    const label = (key) => (typeof key === 'symbol' ? `[${String(key)}]` : /^[a-z_]\w*$/i.test(key) ? key : inspect(key));
    const parts = first.map((key) => {
      try {
        return `${label(key)}: ${slot(own(value, key), show)}`;
      } catch {
        return `${label(key)}: <uninitialized>`;
      }
    });
    return [...parts, ...counted(keys.length - first.length, 'key')];
  };

  // Only Node can read inside a promise or a proxy. It is told that each object there is one that it
  // has seen, which it leaves alone. Styling the leading null gives us its list of those.
  const peek = (value, show) => {
    const inner = [];
    const includes = (one) => one !== value && (inner.includes(one) || inner.push(one) > 0);
    function stylize(text) {
      if (this?.seen) this.seen.includes = includes;
      return text;
    }
    const text = inspect([null, value], { ...STYLE, stylize }).replace(/^\[\s+null,\s+|\s+\]$/g, '');
    return text.replace(/\[Circular \*(\d+)\]/g, (_, number) => show(inner[number - 1]));
  };

  // As Node prints it. Node's `inspect` is not given the program's objects, since it reads
  // `constructor`, `Symbol.toStringTag`, `size` and more through their getters and traps.
  const draw = (value, outer, room) => {
    const text = sketch(value, outer, room);
    const cycle = outer.includes(value) ? 0 : room.cycles.indexOf(value) + 1;
    return cycle ? `<ref *${cycle}> ${text}` : text;
  };

  const sketch = (value, outer, room) => {
    if (!isObject(value)) return inspect(value, STYLE);
    if (outer.includes(value)) return `[Circular *${room.cycles.indexOf(value) + 1 || room.cycles.push(value)}]`;
    const type = typeOf(value);
    const show = (item) => draw(item, [...outer, value], room);
    if (types.isProxy(value) || types.isPromise(value)) {
      const isPlain = types.isProxy(value) || type === 'Promise';
      return isPlain && outer.length <= STYLE.depth ? peek(value, show) : `[${type}]`;
    }
    const text = builtIn(value, type);
    if (text && isPure(value)) return text;
    const hasEntries = isList(value) || isCollection(value);
    const isDeep = outer.length > STYLE.depth || room.objects-- <= 0;
    if (isDeep && (text || (hasEntries ? sizeOf(value) : Reflect.ownKeys(value).length))) return text ?? `[${type}]`;
    const parts = [...(hasEntries ? entriesOf(value, show) : []), ...propertiesOf(value, show)];
    if (text) return parts.length ? `${text} ${enclosed('{', parts, '}')}` : text;
    if (isList(value)) return named(`${type}(${sizeOf(value)})`, `Array(${sizeOf(value)})`, enclosed('[', parts, ']'));
    if (hasEntries) return `${type}(${sizeOf(value)}) ${enclosed('{', parts, '}')}`;
    return named(Object.getPrototypeOf(value) ? type : '[Object: null prototype]', 'Object', enclosed('{', parts, '}'));
  };

  const render = (value) => {
    if (typeof value === 'number' && value !== 0) return String(value);
    if (typeof value === 'string') return inspect(value, { ...STYLE, maxStringLength: MAX_PREVIEW });
    const text = RUNS_INSPECT ? inspect(value, { ...STYLE, customInspect: true }) : draw(value, [], { objects: MAX_OBJECTS, cycles: [] });
    const line = text.replace(/\n\s+(at |\.\.\. \d+ lines matching).*?( \{|,)?$/gm, '$2').replace(/\n\s*/g, ' ');
    return line.slice(0, MAX_PREVIEW);
  };

  const describe = (name, value) => {
    const variable = { name, variablesReference: 0 };
    try {
      variable.type = typeOf(value);
      if (typeof value === 'object' && value !== null && !types.isProxy(value)) {
        variable.variablesReference = FIRST_REFERENCE + held.push(value);
        if (isList(value) || isCollection(value)) variable.indexedVariables = sizeOf(value);
        else {
          const count = Reflect.ownKeys(value).length;
          if (count > MAX_CHILDREN) variable.indexedVariables = count;
        }
      }
      variable.value = render(value);
    } catch (error) {
      variable.value = `<unreadable: ${lineOf(error)}>`;
    }
    return variable;
  };

  const member = (object, key) => {
    const name = String(key);
    const bare = (value) => ({ name, value, variablesReference: 0 });
    try {
      const found = own(object, key);
      if (!found) return bare('<empty>');
      if ('value' in found) return describe(name, found.value);
      return bare(`[${[found.get && 'Getter', found.set && 'Setter'].filter(Boolean).join('/')}]`);
    } catch {
      return bare('<uninitialized>');
    }
  };

  const valueIn = (scope, name) => {
    try {
      return own(scope, name).value;
    } catch {
      return undefined;
    }
  };

  const isNoise = (name, value, isTopLevel) => {
    if (name !== 'this') return Boolean(isTopLevel) && (typeof value === 'function' || WRAPPER.includes(name));
    if (!isObject(value) || types.isProxy(value)) return !isObject(value);
    const isGlobal = own(value, 'globalThis') !== undefined || own(value, '__esModule') !== undefined;
    const isMochas = own(value, '_runnable') !== undefined && Object.keys(value).length <= 2;
    return isGlobal || isMochas || ['Timeout', 'Immediate'].includes(typeOf(value)) || (typeOf(value) === 'Object' && (isTopLevel || !Object.keys(value).length));
  };

  // A runner prints these two, but its error's message may not have them.
  const comparison = (error, message) => {
    const [actual, expected] = [own(error, 'actual'), own(error, 'expected')];
    if (!actual || !expected || inherited(error, 'generatedMessage') || /^\s*(- )?Expected/m.test(message)) return [];
    return actual.value === undefined && expected.value === undefined ? [] : [`expected: ${render(expected.value)}`, `received: ${render(actual.value)}`];
  };

  // What led to an error: its cause, or the first of the errors that it gathers.
  const originOf = (error) => {
    const gathered = own(error, 'errors')?.value;
    const first = !types.isProxy(gathered) && Array.isArray(gathered) ? own(gathered, 0)?.value : undefined;
    return isError(first) || (typeOf(error) === 'AggregateError' && first !== undefined) ? first : own(error, 'cause')?.value;
  };

  const lineOf = (error) => (isError(error) ? headline(error).filter(Boolean).join(': ') : `${typeOf(error)}: ${render(error)}`);

  // Node is about to print an error that `isFatal`, and will run its getters then.
  const describeError = (error, isFatal) => {
    if (!isError(error)) return { exceptionId: typeOf(error), description: render(error) };
    const [exceptionId, message] = headline(error, isFatal || RUNS_INSPECT);
    const lines = [stripVTControlCharacters(message), ...comparison(error, message)];
    const seen = [error];
    for (let cause = originOf(error); cause !== undefined && !seen.includes(cause) && seen.length <= MAX_CAUSES; ) {
      lines.push(`caused by ${lineOf(cause)}`);
      seen.push(cause);
      cause = isError(cause) ? originOf(cause) : undefined;
    }
    const stack = isFatal ? error.stack : '';
    return { exceptionId, description: lines.join('\n'), stack: typeof stack === 'string' ? stack.slice(0, 10 * MAX_PREVIEW) : '' };
  };

  return {
    describe,
    held: (reference) => held[reference - FIRST_REFERENCE - 1],
    forget() { held = []; },
    globals: () => Object.keys(globalThis).slice(0, MAX_CHILDREN).map((key) => member(globalThis, key)),

    // Scopes come innermost first, so the first of a name is the one in force. `names` has the
    // source's name for a variable, or null if the source has no such variable.
    locals(names, topLevel, self, ...scopes) {
      const variables = new Map();
      scopes.forEach((scope, index) => {
        for (const key of Object.keys(scope)) {
          const name = Object.hasOwn(names, key) ? names[key] : key;
          if (name === null || key === '__casebook' || variables.has(name) || variables.size === MAX_CHILDREN) continue;
          const isHidden = valueIn(scope, key) === this.gone || isNoise(name, valueIn(scope, key), topLevel[index]);
          variables.set(name, isHidden ? null : { ...member(scope, key), name });
        }
      });
      const isTelling = !isNoise('this', self, topLevel[0]);
      return [...variables.values(), isTelling && describe('this', self)].filter(Boolean);
    },
    keptLocals(names, topLevel, frame) {
      return this.locals(names, topLevel, ...this.failure.scopes[frame]);
    },

    // Runs an expression among the variables that were kept of a frame.
    evaluateKept(frame, expression) {
      const [self, ...scopes] = this.failure.scopes[frame];
      const heads = scopes.map((_, index) => `with (arguments[${scopes.length - index}])`);
      return new Function(`${heads.join(' ')} return eval(arguments[0])`).call(self, expression, ...scopes);
    },

    // At a return V8 has let go of the variables of blocks. These two bring them back, from the
    // statement before and from the result.
    gone: Symbol('gone'),
    remember(height, ...scopes) {
      const entries = scopes.reverse().flatMap((scope) => Object.keys(scope).map((name) => [name, valueIn(scope, name)]));
      remembered.set(height, Object.fromEntries(entries));
    },
    restore(height, names, unchanged, returned, result) {
      const before = remembered.get(height) ?? {};
      remembered.delete(height);
      this.blocks = { __proto__: null };
      for (const name of names) this.blocks[name] = unchanged.includes(name) && name in before ? before[name] : this.gone;
      if (returned) this.blocks[returned] = result;
    },
    restored(name) {
      if (this.blocks[name] === this.gone) throw new ReferenceError(`${name} has no value any more, as its block has ended`);
      return this.blocks[name];
    },
    restoredLocals(names, topLevel, self, ...scopes) {
      return this.locals(names, [false, ...topLevel], self, this.blocks, ...scopes);
    },

    show: (value) => render(value),
    typeOf,
    sizeOf,
    token,
    inherited,
    isNoise,

    children(reference, start, count) {
      const value = this.held(reference);
      if (!value) throw new RangeError('that value belongs to an earlier stop');
      start ??= 0;
      const end = start + Math.min(count || MAX_CHILDREN, MAX_CHILDREN);
      const variables = [];
      if (isList(value)) {
        for (let index = start; index < Math.min(end, sizeOf(value)); index++) variables.push(member(value, index));
        return { variables };
      }
      if (isCollection(value)) {
        const isMap = types.isMap(value);
        let index = 0;
        for (const [key, item] of (isMap ? mapEntries : setEntries).call(value)) {
          if (index >= end) break;
          if (index >= start) variables.push(describe(isMap ? render(key) : String(index), item));
          index++;
        }
        return { variables };
      }
      const keys = Reflect.ownKeys(value);
      const isInstance = typeOf(value) !== 'Object' && keys.length <= MAX_CHILDREN;
      return { variables: keys.slice(start, end).map((key) => member(value, key)), isInstance };
    },

    error(error, isFatal) {
      const isRepeated = Object.is(token(error), lastError);
      lastError = token(error);
      return { ...describeError(error, isFatal), isRepeated };
    },

    describeFailure() {
      return this.error(this.failure.error, true);
    },

    errorLine: (error) => stripVTControlCharacters(lineOf(error)),
  };
};
