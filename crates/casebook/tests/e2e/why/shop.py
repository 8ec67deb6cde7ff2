# ruff: noqa: F841
import json
from collections import namedtuple
from dataclasses import dataclass

RATE = 0.2
MISSING = "n/a"
Point = namedtuple("Point", "x y")


@dataclass
class Item:
    name: str
    price: float
    qty: int = 1


class Cart:
    limit = 7

    def __init__(self, owner):
        self.owner = owner
        self.items = []
        self._note = None

    def add(self, item):
        self.items.append(item)

    @property
    def note(self):
        return self._note

    @note.setter
    def note(self, text):
        self._note = text


def discounted(base, rate):
    cut = base * rate
    result = base - cut * 10
    copy = result
    return copy


def wrap(f):
    def inner(*args, **kwargs):
        return f(*args, **kwargs)

    return inner


@wrap
def load(rows, cart):
    for row in rows:
        price = discounted(row["price"], RATE)
        cart.add(Item(row["name"], price))


def pair():
    a = 2 + len("x")
    return a, 0


def gen():
    for i in range(3):
        yield i * 1


def label(n):
    parts = []
    for k in range(n):
        parts.append(f"row {k * 7}")
    return ", ".join(parts)


def main():
    rows = json.loads('[{"name": "tea", "price": 10}, {"name": "jam", "price": 4}]')
    cart = Cart("ann")
    load(rows, cart)
    cart.note = "gift " + cart.owner
    x, y = pair()
    x, y = y, x
    d = {"a": 0, "b": y}
    d["c"] = d.get("zz")
    d.update(e=x)
    s = sorted(cart.items, key=lambda i: i.name)
    p = Point(x, y)
    for g in gen():
        last = g
    xs = [0, 0]
    xs[1] = x
    names = [i.name for i in cart.items]
    try:
        last = int("q")
    except ValueError:
        pass
    total = 0
    for i in range(25000):
        total += i
    cart.total = total
    text = label(4)
    print(f"sum {total + 1}", MISSING)
    return 0


main()
