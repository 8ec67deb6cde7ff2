def total(entries):
    balance = 0
    for entry in entries:
        amount = entry["amount"]
        balance += amount
    return balance


print(total([{"amount": 3}, {"amount": 4}, {"amount": 5}]))
