import os
import sys
import time


def double(n):
    return n * 2  # @inside


def total(entries):
    balance = 0
    for entry in entries:
        amount = entry["amount"]
        amount = double(amount) // 2  # @double
        balance += amount  # @add
    return balance


def explode():
    limit = 41
    raise ValueError(f"over {limit}")  # @crash


def spin():
    print("ready", flush=True)
    ticks = 0
    while True:
        ticks += 1  # @tick
        if ticks % 20 == 0:
            print("tick", flush=True)
        time.sleep(0.005)


def main(mode=""):
    if mode == "echo":
        print("got", input())
        print("colour", os.environ["COLOUR"])
        return 0
    if mode == "crash":
        explode()
    if mode == "spin":
        spin()
    entries = [{"name": "tea", "amount": 3}, {"name": "cake", "amount": 4}]
    result = total(entries)  # @call
    print("total", result)
    return 3


sys.exit(main(*sys.argv[1:]))
