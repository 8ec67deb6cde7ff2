function add(balance, amount) {
  return balance + amount;
}

let total = 0;
for (let number = 0; number < Number(process.argv[2]); number++) {
  total = add(total, number);
}
