// @ts-ignore: Node's types are not installed.
import * as fs from 'fs';
declare const process: any;

interface Entry {
  name: string;
  amount: number;
}

function double(n: number): number { return n * 2; } // @inside

function total(entries: Entry[]): number {
  let balance = 0;
  for (const entry of entries) {
    let amount = entry.amount;
    amount = double(amount) / 2; // @double
    balance += amount; // @add
  }
  return balance;
}

function explode() {
  const limit = 41;
  throw new RangeError(`over ${limit}`); // @crash
}

function spin() {
  console.log('ready');
  let ticks = 0;
  for (;;) {
    ticks += 1; // @tick
    if (ticks % 20 === 0) console.log('tick');
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 5);
  }
}

function main(mode?: string) {
  if (mode === 'echo') {
    console.log(`got ${fs.readFileSync(0, 'utf8').trim()}`);
    console.error(`colour ${process.env.COLOUR}`);
    return;
  }
  if (mode === 'crash') explode();
  if (mode === 'spin') return spin();
  const entries: Entry[] = [{ name: 'tea', amount: 3 }, { name: 'cake', amount: 4 }];
  const result = total(entries); // @call
  console.log(`total ${result}`);
  process.exit(3);
}

main(process.argv[2]);
