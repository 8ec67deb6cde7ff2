"""Picks tests by name, for the scripts that run a `test` target."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterator
from typing import Any

import casebook_reporting as reporting


class Selection:
    """From a script's arguments: PATH NAME [ARGUMENT...], where an empty name selects all."""

    def __init__(self) -> None:
        self.path, self.name, *self.args = sys.argv[1:]
        self.has_match = False
        self.others: list[str] = []
        # As under `python -m`.
        sys.path[:] = [os.getcwd(), *(one for one in sys.path if one != reporting.FOLDER)]

    def takes(self, path: list[str], parameters: str, label: str) -> bool:
        """Whether `Class::method[id]`, or any run of a test's dotted path, names the test."""
        head, bracket, rest = self.name.partition("[")
        wanted = re.split(r"::|\.", head)
        if bracket:
            is_taken = path[-len(wanted) :] == wanted and parameters == bracket + rest
        else:
            runs = (path[start : start + len(wanted)] for start in range(len(path)))
            is_taken = not self.name or wanted in runs
        self.has_match |= is_taken
        if not is_taken:
            self.others.append(label)
        return is_taken

    def explain_no_match(self) -> None:
        if self.others and not self.has_match:
            import difflib

            near = ", ".join(difflib.get_close_matches(self.name, self.others[:5000], 3, 0))
            reason = f"no test matches `{self.name}`; the nearest are {near}"
            reporting.reporter.event("none_ran", reason)


def cases(suite: Any) -> Iterator[Any]:
    """The tests of a unittest suite, however it is nested."""
    import unittest

    for test in suite:
        yield from cases(test) if isinstance(test, unittest.TestSuite) else [test]
