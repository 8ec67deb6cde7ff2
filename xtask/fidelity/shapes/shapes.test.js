import assert from 'node:assert';
import * as shapes from './shapes.js';

const { it } = globalThis;
// Under Jest, the test's arrays are not those of `node:assert`.
const same = (got, wanted) => assert.equal(JSON.stringify(got), JSON.stringify(wanted));

it('throws in a statement that runs again with the same values', () => {
  same(shapes.total(['1', 'x', 'x', '1', '1']), 8);
  assert.throws(() => shapes.retry(() => shapes.parse('x'), 3));
  assert.throws(() => shapes.retry(() => shapes.lengthOf(null), 3));
  same(shapes.retry(() => shapes.lengthOf('ab'), 3), 2);
});

it('leaves loops in every way', () => {
  const grid = [[1, -1, 5], [2, 0, 5], [], [3, 5]];
  same(shapes.find(grid, 5), { row: 3, column: 1 });
  same(shapes.find(grid, 9), null);
  same([{ a: 'x', b: 'y' }, {}].map(shapes.invert), [{ x: 'a', y: 'b', size: 2 }, {}]);
  [[1, 1, 1], [], [1]].forEach(shapes.drain);
});

it('recurses', () => {
  same(shapes.describe([1, [2, 'a'], true]), '1.0,2.0,a,true');
  same(shapes.depth({ left: { right: {} }, right: {} }), 3);
});

it('suspends generators', () => {
  const [first] = shapes.chunks([1, 2, 3], 2);
  same([first, ...shapes.chunks([1, 2, 3], 2)], [[1, 2], [1, 2], [3]]);
  same([...shapes.flatten([1, [[2], [], 3], [[[4]]]])], [1, 2, 3, 4]);
});

it('overlaps async calls', async () => {
  const texts = ['1', 'x', 'x'];
  const [one, other] = await Promise.all([shapes.settle(texts), shapes.settle(texts)]);
  same([one, other[0]], [[1, 'RangeError', 'RangeError'], 1]);
  const state = { left: 2 };
  await Promise.all([shapes.poll(state), shapes.poll({ left: 3 })]);
  await shapes.poll(state);
  same(await shapes.collect(shapes.pages(3), 2), [0, 1]);
  same(await shapes.collect(shapes.pages(2), 5), [0, 1]);
});

it('calls members', () => {
  const account = shapes.Account.open(2, 2, undefined);
  assert.throws(() => account.deposit(0));
  same(account.balance, 5);
});
