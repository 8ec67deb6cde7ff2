// Runs inside the debugged program and describes its values as DAP variables. It calls no getter,
// proxy trap or custom inspector of the program's.
(util, firstReference) => {
  const { types } = util;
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
  const marks = new Map();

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

  const render = (value) => {
    if (typeof value === 'string') return util.inspect(value, { ...STYLE, maxStringLength: MAX_PREVIEW });
    const type = typeOf(value);
    let more = '';
    if (type === 'Object') {
      // Node limits the items of a list, but not the keys of an object.
      const keys = Object.keys(value);
      if (keys.length > 5 * SHOWN) {
        const first = keys.slice(0, SHOWN).map((key) => [key, own(value, key)]);
        value = Object.defineProperties({}, Object.fromEntries(first));
        more = ` ... ${keys.length - SHOWN} more keys`;
      }
    }
    // These keep their contents where only their own inspector finds them.
    const customInspect = ['Buffer', 'URL', 'URLSearchParams', 'Headers'].includes(type);
    const text = util.inspect(value, { ...STYLE, customInspect });
    const line = text.replace(/\n\s+(at |\.\.\. \d+ lines matching).*?( \{|,)?$/gm, '$2').replace(/\n\s*/g, ' ');
    return line.slice(0, MAX_PREVIEW) + more;
  };

  const describe = (name, value) => {
    const variable = { name, variablesReference: 0 };
    try {
      variable.type = typeOf(value);
      if (typeof value === 'object' && value !== null && !types.isProxy(value)) {
        variable.variablesReference = firstReference + held.push(value);
        if (isList(value)) variable.indexedVariables = value.length;
        else if (isCollection(value)) variable.indexedVariables = value.size;
        else {
          const count = Reflect.ownKeys(value).length;
          if (count > MAX_CHILDREN) variable.indexedVariables = count;
        }
      }
      variable.value = render(value);
    } catch {
      variable.value = '<unreadable>';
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

  const isCode = (scope, name) => {
    try {
      return typeof own(scope, name).value === 'function';
    } catch {
      return false;
    }
  };

  const tests = () => globalThis[Symbol.for('casebook.tests')];
  const thrown = () => tests().thrown;

  const bindings = (self, scopes) => {
    const all = new Map([['this', self]]);
    for (const scope of scopes) {
      for (const name of Object.keys(scope)) {
        try {
          if (!all.has(name)) all.set(name, scope[name]);
        } catch {
          // It has not been initialised.
        }
      }
    }
    return all;
  };

  const describeError = (error) => {
    if (!types.isNativeError(error) && !(error instanceof Error)) {
      return { exceptionId: typeOf(error), description: render(error) };
    }
    const cut = (text) => String(text).slice(0, 10 * MAX_PREVIEW);
    const exceptionId = typeOf(error) === 'Error' ? cut(error.name) : typeOf(error);
    return { exceptionId, description: cut(error.message), stack: cut(error.stack) };
  };

  return {
    describe,
    held: (reference) => held[reference - firstReference - 1],
    forget() { held = []; },
    globals: () => Object.keys(globalThis).slice(0, MAX_CHILDREN).map((key) => member(globalThis, key)),

    // Scopes come innermost first, so the first of a name is the one in force.
    locals(imports, topLevel, self, ...scopes) {
      const variables = new Map();
      scopes.forEach((scope, index) => {
        for (const name of Object.keys(scope)) {
          const isNoise = topLevel[index] &&
            (WRAPPER.includes(name) || imports?.includes(name) || isCode(scope, name));
          if (!isNoise && !variables.has(name) && variables.size < MAX_CHILDREN) {
            variables.set(name, member(scope, name));
          }
        }
      });
      const isTelling = isObject(self) && self !== globalThis && typeOf(self) !== 'Timeout' &&
        (typeOf(self) !== 'Object' || (!topLevel[0] && Object.keys(self).length > 0));
      return [...variables.values(), ...(isTelling ? [describe('this', self)] : [])];
    },

    // These two are for a trace, which never asks for a value's parts, so nothing is held.
    snapshot(...all) {
      const variables = this.locals(...all);
      this.forget();
      return variables;
    },
    show: (value) => render(value),

    children(reference, start, count) {
      const value = this.held(reference);
      if (!value) throw new RangeError('that value belongs to an earlier stop');
      start ??= 0;
      const end = start + Math.min(count || MAX_CHILDREN, MAX_CHILDREN);
      const variables = [];
      if (isList(value)) {
        for (let index = start; index < Math.min(end, value.length); index++) variables.push(member(value, index));
        return { variables };
      }
      if (isCollection(value)) {
        const isMap = types.isMap(value);
        let index = 0;
        for (const [key, item] of (isMap ? Map : Set).prototype.entries.call(value)) {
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

    // The scopes of an error's first throw, after the adapter's number for it.
    keep(error, number, limit, ...objects) {
      if (thrown().has(error)) return false;
      thrown().set(error, [number, ...objects]);
      if (thrown().size > limit) thrown().delete(thrown().keys().next().value);
      return true;
    },
    kept: (error) => thrown().get(error),

    // Readies an expression in kept scopes, innermost first. The adapter runs it, under a time limit.
    prepare(expression, self, ...scopes) {
      const heads = scopes.map((_, index) => `with (arguments[${scopes.length - index}])`);
      const run = new Function(`${heads.join(' ')} return eval(arguments[0])`);
      tests().evaluate = () => run.call(self, expression, ...scopes);
    },

    // Remembers the variables of a traced call that may be suspended.
    mark(call, open, self, ...scopes) {
      marks.set(call, bindings(self, scopes));
      for (const known of marks.keys()) if (!open.includes(known)) marks.delete(known);
    },

    // The calls that have the most in common with a frame, which is one of them or one that they called.
    likeliest(calls, isOwn, self, ...scopes) {
      const now = bindings(self, scopes);
      const values = [...now.values()];
      const isShared = ([name, value]) =>
        value !== undefined && (isOwn ? Object.is(now.get(name), value) : values.includes(value));
      const isChanged = (entry) => isOwn && entry[1] !== undefined && !isShared(entry);
      const scores = calls.map((call) => {
        const before = [...(marks.get(call) ?? [])];
        return before.filter(isShared).length - before.filter(isChanged).length;
      });
      const best = Math.max(...scores);
      return calls.filter((_, index) => scores[index] === best);
    },

    error(error) {
      const isRepeated = Object.is(error, lastError);
      lastError = error;
      return { ...describeError(error), isRepeated };
    },

    errorLine(error) {
      const { exceptionId, description } = describeError(error);
      return description ? `${exceptionId}: ${description}` : exceptionId;
    },
  };
}
