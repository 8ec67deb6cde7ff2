def withdraw_all(balance, amounts):
    opening = balance
    for amount in amounts:
        if amount <= opening:
            balance -= amount
        print("checked", flush=True)
    return balance


withdraw_all(100, [20, 13, 30, 60, 500])
