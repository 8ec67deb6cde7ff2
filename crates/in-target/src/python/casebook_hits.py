"""Watches places: the values at every hit, and whether an expectation held."""

from __future__ import annotations

from collections import deque
from os import _exit
from time import monotonic

import casebook_places as places
import casebook_reporting as reporting
import casebook_scenes as scenes
from casebook_events import Interest, Watcher
from casebook_scenes import Failure
from casebook_values import freeze, was_costly

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType, FrameType
    from typing import Any

    from casebook_channel import Channel

# Any hit may be the last, so all are recorded. After this many, large nested locals are not.
FULL_HITS = 3_000


class Statement:
    """Tells the start of a statement from the later passes through its lines."""

    def __init__(self, first: int, reach: dict[str, int]) -> None:
        self.first = first
        self.header = range(first, first + reach["header"] + 1)
        self.running = range(first, first + reach["running"] + 1)
        # The offset at which it started, by the id of each frame that is running it.
        self.starts: dict[int, int] = {}

    def is_in(self, code: CodeType) -> bool:
        # Comprehensions and lambdas are only parts of it.
        is_part = code.co_name.startswith("<") and code.co_name != "<module>"
        return not is_part and not places.lines_of(code).isdisjoint(self.header)

    def starts_at(self, frame: FrameType, line: int) -> bool:
        """Must hear of every line that the frame runs."""
        if line not in self.running:
            self.starts.pop(id(frame), None)
            return False
        # A loop may come back with no line in between, and a new frame may have an old id.
        if frame.f_lasti > self.starts.get(id(frame), frame.f_lasti):
            return False
        self.starts[id(frame)] = frame.f_lasti
        return True


class Hits(Watcher):
    """Sends the first hits at once. Of the rest it holds the latest, frozen."""

    def __init__(self, channel: Channel, watch: Any) -> None:
        hits = watch["hits"]
        self.places = hits["places"]
        self.expressions = [scenes.Expression(text) for text in hits["expressions"]]
        self.condition = scenes.condition("if", hits["condition"])
        self.expect = scenes.condition("expect", hits["expect"])
        self.max_hits = hits["max_hits"]
        self.head, self.tail = watch["head"], watch["tail"]
        # The indexes of places, by the id of their code and their line. Line 0 is the start.
        self.sites: dict[int, dict[int, list[int]]] = {}
        self.statements = [
            reach and Statement(place["line"][1], reach)
            for place, reach in zip(self.places, hits["statements"] or [None] * len(self.places))
        ]
        # The statements that need telling apart, by the id of their code and their first line.
        self.followed: dict[int, dict[int, Statement]] = {}
        super().__init__(channel)

    def start_over(self) -> None:
        super().start_over()
        self.latest: deque[Any] = deque(maxlen=self.tail)
        self.counts = [0] * len(self.places)
        self.total = self.failures = self.errors = 0
        self.left_out = scenes.MODULE_NAMES

    def interest(self, code: CodeType) -> Interest | None:
        sites: dict[int, list[int]] = {}
        followed: dict[int, Statement] = {}
        for index, (place, statement) in enumerate(zip(self.places, self.statements)):
            if "function" in place:
                if places.is_function(code, place["function"]):
                    sites.setdefault(0, []).append(index)
            elif statement:
                if places.is_in(code, place["line"][0]) and statement.is_in(code):
                    sites.setdefault(statement.first, []).append(index)
                    followed[statement.first] = statement
            elif places.is_in(code, place["line"][0]):
                line = place["line"][1]
                if code.co_name == "<module>" and line not in places.lines_of(code):
                    line = place["line"][1] = places.line_with_code(code, line)
                if line in places.lines_of(code):
                    sites.setdefault(line, []).append(index)
        if not sites:
            return None
        self.sites[id(code)] = sites
        if followed:
            self.followed[id(code)] = followed
        lines = places.lines_of(code) if followed else sites.keys() - {0}
        return Interest(lines, starts=0 in sites, ends=False)

    def start(self, frame: FrameType) -> bool:
        self.line(frame, 0, is_sure=True)
        return True

    def follow(self, frame: FrameType, line: int) -> bool:
        """Takes the statements that start here. Returns whether the line is a plain place too."""
        followed = self.followed.get(id(frame.f_code), {})
        for first, statement in followed.items():
            if statement.starts_at(frame, line):
                self.line(frame, first, is_sure=True)
        return line not in followed and line in self.sites[id(frame.f_code)]

    def line(self, frame: FrameType, line: int, is_sure: bool = False) -> None:
        if self.followed and not is_sure and not self.follow(frame, line):
            return
        holds = error = None
        if self.condition:
            is_hit = self.condition.holds(frame)
            if is_hit is False:
                return
            if is_hit is not True:
                error = f"`if` raised {is_hit}"
        values = self.evaluate(frame) if self.expressions else scenes.snapshot(frame, self.left_out)
        if self.expect and not error:
            value = self.expect.evaluate(frame)
            if type(value) in scenes.FUNCTIONS:
                advice = "is a function, and so always true; call it, or add `is not None`"
                self.channel.send({"refused": f"`expect` `{self.expect.text}` {advice}"})
            holds = scenes.truth(value)
            if type(holds) is Failure:
                holds, error = None, f"`expect` raised {holds}"
        scene = scenes.here(frame) if holds is False and not self.failures else None

        code, test = frame.f_code, reporting.reporter.current
        with self.channel.lock:
            self.total += 1
            for index in self.sites[id(code)][line]:
                self.counts[index] += 1
            self.latest.append(
                (self.total, code, line or frame.f_lineno, values, holds, error, scene, test)
            )
            if holds is False:
                self.failures += 1
            elif error:
                self.errors += 1
            if self.total == self.max_hits and self.channel.is_open:
                self.release()
                _exit(0)
            # A prime, so that places that take turns all come up.
            if self.total > FULL_HITS and self.total % 101 == 0 and not self.expressions:
                self.leave_out_costly(values)
            is_news = scene or (error and self.errors == 1)
            if self.total > self.head and not self.is_holding:
                self.hold()
            if self.total <= self.head or is_news or monotonic() > self.due:
                self.flush()

    def leave_out_costly(self, values: scenes.Snapshot) -> None:
        costly = [name for name, value in values.items() if was_costly(value)]
        if costly:
            self.left_out = self.left_out.union(costly)
            self.channel.note(
                f"`{'`, `'.join(costly)}`: too slow to record after hit {self.total}; "
                "what is named in `expressions` is always recorded"
            )

    def evaluate(self, frame: FrameType) -> scenes.Snapshot:
        values = {}
        for expression in self.expressions:
            value = expression.evaluate(frame)
            values[expression.text] = value if type(value) is Failure else freeze(value)
        return values

    def held(self) -> list[object]:
        messages: list[object] = []
        for number, code, line, values, holds, error, scene, test in list(self.latest):
            hit = {
                "number": number,
                "frame": scenes.place(code, line),
                "values": scenes.variables(values),
                "holds": holds,
                "error": error,
                "scene": scene,
                "test": test,
            }
            messages.append({"hit": hit})
        self.latest.clear()
        counts = {"places": self.counts, "total": self.total, "failures": self.failures}
        return [*messages, {"counts": counts}]
