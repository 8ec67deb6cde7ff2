"""Totals the month's orders for each customer."""

import csv
import io
from dataclasses import dataclass

ORDERS = """\
customer,item,quantity,unit_price,coupon
north-mill,flour,12,3.50,
harbour-cafe,coffee,4,11.00,WELCOME
north-mill,yeast,2,1.25,bulk
"""

DISCOUNTS = {"WELCOME": 0.10, "BULK": 0.15}


@dataclass
class Order:
    customer: str
    item: str
    quantity: int
    unit_price: float
    coupon: str


def read_orders(text):
    for row in csv.DictReader(io.StringIO(text)):
        quantity, unit_price = int(row["quantity"]), float(row["unit_price"])
        yield Order(row["customer"], row["item"], quantity, unit_price, row["coupon"])


def price(order, discounts):
    gross = order.quantity * order.unit_price
    rate = discounts.get(order.coupon) if order.coupon else 0
    return round(gross * (1 - rate), 2)


def main():
    totals = {}
    for order in read_orders(ORDERS):
        totals[order.customer] = totals.get(order.customer, 0) + price(order, DISCOUNTS)
        print("priced", order.item)
    print(totals)


if __name__ == "__main__":
    main()
