import sys


def add(balance: int, amount: int) -> int:
    return balance + amount


total = 0
for number in range(int(sys.argv[1])):
    total = add(total, number)
