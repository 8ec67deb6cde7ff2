import unittest


def with_fee(price):
    return price + 4.5


class Fees(unittest.TestCase):
    def test_a_small_order(self):
        price = 15
        total = with_fee(price)
        self.assertTrue(total < 18)


if __name__ == "__main__":
    unittest.main()
