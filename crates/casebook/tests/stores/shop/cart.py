def total(prices):
    amount = 0
    for price in prices:
        amount += price
    return amount


print(total([3, 0]))
