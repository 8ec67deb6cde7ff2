"""Fixes what otherwise differs from run to run: random numbers, and when threads switch."""

from __future__ import annotations

import sys
from _thread import _local
from time import sleep

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

# A thread gives way at this many of its calls and returns, which bounds the cost.
MAX_SWITCHES = 2000


def actions(seed: str, switches: str) -> dict[str, Callable[[Any], None]]:
    """What to do with some modules once they are imported. A later seed of the program's wins."""
    found: dict[str, Callable[[Any], None]] = {}
    if seed.isdecimal():
        found["random"] = found["numpy.random"] = lambda module: _seed(module, int(seed))
    if switches == "rarely":
        sys.setswitchinterval(1)
    elif switches == "often":
        sys.setswitchinterval(1e-6)
        found["threading"] = lambda module: module.setprofile(_Yielding().give_way)
    return found


def _seed(module: Any, seed: int) -> None:
    # The project may have a `random.py` of its own.
    if hasattr(module, "seed"):
        module.seed(seed % 2**32)


class _Yielding(_local):
    switches = 0

    def give_way(self, *_: object) -> None:
        self.switches += 1
        if self.switches > MAX_SWITCHES:
            sys.setprofile(None)
        sleep(1e-6)
