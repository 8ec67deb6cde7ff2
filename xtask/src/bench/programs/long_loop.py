balance = 0
for amount in range(100_000):
    balance += amount
