function total(entries) {
  let balance = 0;
  for (const entry of entries) {
    const amount = entry.amount;
    balance += amount;
  }
  return balance;
}

console.log(total([{ amount: 3 }, { amount: 4 }, { amount: 5 }]));
