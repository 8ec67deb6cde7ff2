// Statements and calls whose starts are hard to count from inside V8.

export function parse(text) {
  const number = Number(text);
  if (Number.isNaN(number)) {
    throw new RangeError(`not a number: ${text}`);
  }
  return number;
}

export function total(texts) {
  let sum = 0;
  for (const text of texts) {
    try {
      sum += parse(text);
    } catch {
      continue;
    } finally {
      sum += 1;
    }
  }
  return sum;
}

export function lengthOf(value) {
  return value.length;
}

export function retry(action, times) {
  while (times-- > 0) {
    try {
      return action();
    } catch (error) {
      if (times === 0) throw error;
    }
  }
}

export function find(grid, wanted) {
  rows: for (let row = 0; row < grid.length; row++) {
    for (const [column, cell] of grid[row].entries()) {
      if (cell < 0) {
        continue rows;
      } else if (cell === 0) {
        break;
      } else if (cell === wanted) {
        const found = { row, column };
        return found;
      }
    }
  }
  return null;
}

export function invert(table) {
  const inverse = {};
  for (const key in table) {
    const { [key]: value } = table;
    inverse[value] = key;
  }
  for (let left = Object.keys(table); left.length; left.pop()) {
    inverse.size = (inverse.size ?? 0) + 1;
  }
  return inverse;
}

export function describe(value) {
  switch (typeof value) {
    case 'number':
      value = value.toFixed(1);
      break;
    case 'object': {
      const parts = Object.values(value)
        .map((part) => describe(part))
        .join();
      return parts;
    }
    default:
      return String(
        value,
      );
  }
  return value;
}

export const depth = (tree) => (tree ? 1 + Math.max(depth(tree.left), depth(tree.right)) : 0);

export function drain(queue) {
  while (queue.length) {
    queue.pop();
  }
}

export function* chunks(items, size) {
  try {
    for (let at = 0; at < items.length; at += size) {
      yield items.slice(at, at + size);
    }
  } finally {
    items.isClosed = true;
  }
}

export function* flatten(items) {
  for (const item of items) {
    if (Array.isArray(item)) {
      yield* flatten(item);
    } else {
      yield item;
    }
  }
}

export async function later(text) {
  await null;
  const number = parse(text);
  return number;
}

export async function settle(texts) {
  const results = [];
  for (const text of texts) {
    try {
      results.push(await later(text));
    } catch (error) {
      results.push(error.name);
    }
  }
  return results;
}

export async function poll(state) {
  while (state.left > 0) {
    state.left -= await later('1');
  }
}

export async function* pages(count) {
  for (let page = 0; page < count; page++) {
    yield await later(String(page));
  }
}

export async function collect(source, most) {
  const all = [];
  for await (const page of source) {
    if (all.length === most) {
      break;
    }
    all.push(page);
  }
  return all;
}

export class Account {
  #balance = 0;

  get balance() {
    return this.#balance;
  }

  deposit(amount = parse('1')) {
    this.#check(amount);
    this.#balance += amount;
    return this;
  }

  #check(amount) {
    if (amount <= 0) {
      throw new RangeError('not positive');
    }
  }

  static open = (...amounts) => {
    return amounts.reduce((account, amount) => account.deposit(amount), new Account());
  };
}
