TAX = {"rate": 0}


def pay(prices, rate):
    total = sum(prices) + TAX["rate"]
    return total - rate
