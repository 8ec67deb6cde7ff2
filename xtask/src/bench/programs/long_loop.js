let balance = 0;
for (let amount = 0; amount < 10_000; amount++) {
  balance += amount;
}
