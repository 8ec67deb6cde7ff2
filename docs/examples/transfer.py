"""Two customers pay each other at the same moment."""

import threading
import time


class Account:
    def __init__(self, owner, balance):
        self.owner = owner
        self.balance = balance
        self.lock = threading.Lock()


def transfer(source, target, amount):
    with source.lock:
        time.sleep(0.2)  # Stands for a fraud check.
        with target.lock:
            source.balance -= amount
            target.balance += amount


mill, cafe = Account("mill", 100), Account("cafe", 100)
refund = threading.Thread(target=transfer, args=(cafe, mill, 5), name="refund")
refund.start()
transfer(mill, cafe, 30)
refund.join()
