def bisect(items, wanted):
    low, high = 0, len(items)
    while low < high:
        middle = (low + high) // 2
        if items[middle] < wanted:
            low = middle
        else:
            high = middle
    return low


def find_order(number):
    return bisect([1200, 3400, 5600], number)


print(find_order(4711))
