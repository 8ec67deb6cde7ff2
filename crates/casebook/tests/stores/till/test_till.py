import unittest

import till


class Till(unittest.TestCase):
    def test_discount(self):
        self.assertEqual(till.pay([12, 8], 0.5), 10)

    def test_full(self):
        self.assertEqual(till.pay([12, 8], 0), 20)

    def test_taxed(self):
        till.TAX["rate"] = 2
        self.assertEqual(till.pay([12, 8], 0), 22)

    def test_untaxed(self):
        self.assertEqual(till.pay([5], 0), 5)
