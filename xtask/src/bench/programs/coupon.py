def price(gross, coupon, discounts):
    rate = discounts.get(coupon)
    return gross * (1 - rate)


def checkout(coupon):
    return price(40, coupon, {"BULK": 0.15})


print(checkout("bulk"))
