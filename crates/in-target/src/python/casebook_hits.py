"""Watches places: the values at every hit, and whether an expectation held."""

from __future__ import annotations

from _collections import deque
from os import _exit
from time import monotonic

import casebook_places as places
import casebook_reporting as reporting
import casebook_scenes as scenes
import casebook_statements as statements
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
# How often that is looked into. A prime, so that places that take turns all come up.
QUIET_HITS = 101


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
        # The indexes of places, by the id of their code and their site: a line, or 0 for the start.
        self.sites: dict[int, dict[int, list[int]]] = {}
        self.statements = [
            statements.at(*place["line"]) if "line" in place else None for place in self.places
        ]
        for place, statement in zip(self.places, self.statements):
            if statement and statement.can_be_missed:
                channel.send(statements.gap(*place["line"]))
        # The sites of the statements that start at each offset, by the id of their code.
        self.starts: dict[int, dict[int, list[int]]] = {}
        if any(self.statements):
            # Only then, since `dis` is slow to import.
            from casebook_flow import starts

            self.find_starts = starts
        else:
            # It saves a call at every hit.
            vars(self)["line"] = self.hit
        super().__init__(channel)

    def start_over(self) -> None:
        super().start_over()
        self.latest: deque[Any] = deque(maxlen=self.tail)
        self.counts = [0] * len(self.places)
        self.total = self.failures = self.errors = 0
        # Ordinary hits before this one need only be counted and held.
        self.quiet_until = 0
        self.left_out = scenes.MODULE_NAMES

    def interest(self, code: CodeType) -> Interest | None:
        sites: dict[int, list[int]] = {}
        starts: dict[int, list[int]] = {}
        lines: set[int] = set()
        if code.co_name == "<module>":
            self.move_to_code(code)
        for index, (place, statement) in enumerate(zip(self.places, self.statements)):
            if "function" in place:
                if places.is_function(code, place["function"]):
                    sites.setdefault(0, []).append(index)
            elif statement:
                is_here = places.is_in(code, place["line"][0])
                if is_here and not places.lines_of(code).isdisjoint(statement.lines):
                    # Below zero, apart from the lines whose every pass is a hit.
                    site = -statement.first
                    for offset in () if site in sites else self.find_starts(statement, code):
                        starts.setdefault(offset, []).append(site)
                    sites.setdefault(site, []).append(index)
                    lines.update(statement.lines)
            elif places.is_in(code, place["line"][0]):
                line = place["line"][1]
                if line in places.lines_of(code):
                    sites.setdefault(line, []).append(index)
        if not sites:
            return None
        self.sites[id(code)] = sites
        if starts or lines:
            self.starts[id(code)] = starts
        lines.update(line for line in sites if line > 0)
        return Interest(lines, starts=0 in sites, ends=False)

    def move_to_code(self, module: CodeType) -> None:
        for index, (place, statement) in enumerate(zip(self.places, self.statements)):
            is_whole = type(statement) is statements.Statement
            if "line" in place and not is_whole and places.is_in(module, place["line"][0]):
                place["line"][1] = places.line_with_code(module, place["line"][1])
                # `find_starts` has been imported only if the place had a statement.
                self.statements[index] = statement and statements.at(*place["line"])

    def start(self, frame: FrameType) -> bool:
        self.hit(frame, 0)
        return True

    def line(self, frame: FrameType, line: int) -> None:
        starts = self.starts.get(id(frame.f_code))
        if starts is not None:
            for site in starts.get(frame.f_lasti, ()):
                self.hit(frame, site)
            if line not in self.sites[id(frame.f_code)]:
                return
        self.hit(frame, line)

    def hit(self, frame: FrameType, site: int) -> None:
        holds: Any = None
        error = None
        if self.condition:
            is_hit = self.condition.holds(frame)
            if is_hit is False:
                return
            if is_hit is not True:
                error = f"`if` raised {is_hit}"
        values = self.evaluate(frame) if self.expressions else scenes.snapshot(frame, self.left_out)
        if self.expect and not error:
            holds = self.expect.evaluate(frame)
            if holds is not True:
                holds, error = self.judge(self.expect, holds)
        scene = scenes.here(frame) if holds is False and not self.failures else None

        code, test = frame.f_code, reporting.reporter.current
        with self.channel.lock:
            total = self.total = self.total + 1
            for index in self.sites[id(code)][site]:
                self.counts[index] += 1
            self.latest.append((total, code, site, values, holds, error, scene, test))
            if holds is False:
                self.failures += 1
            elif error:
                self.errors += 1
            elif total < self.quiet_until and monotonic() < self.due:
                return
            self.attend(values, is_news=bool(scene or (error and self.errors == 1)))

    def judge(self, expect: scenes.Expression, value: object) -> tuple[bool | None, str | None]:
        """Whether the expectation holds with this value, or else why that is not known."""
        if type(value) in scenes.FUNCTIONS:
            advice = "is a function, and so always true; call it, or add `is not None`"
            self.channel.send({"refused": f"`expect` `{expect.text}` {advice}"})
        holds = scenes.truth(value)
        return (holds, None) if type(holds) is bool else (None, f"`expect` raised {holds}")

    def attend(self, values: scenes.Snapshot, is_news: bool) -> None:
        """Does what only some hits need."""
        total = self.total
        if total == self.max_hits and self.channel.is_open:
            self.release()
            _exit(0)
        if total > FULL_HITS and total >= self.quiet_until and not self.expressions:
            self.leave_out_costly(values)
        if total > self.head and not self.is_holding:
            self.hold()
        if total <= self.head or is_news or monotonic() > self.due:
            self.flush()
        if total > self.head and total >= self.quiet_until:
            self.quiet_until = min(total + QUIET_HITS, self.max_hits or total + QUIET_HITS)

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

    def release(self) -> None:
        with self.channel.lock:
            super().release()
            # The next hit must say again that it is held.
            self.quiet_until = 0

    def unseen(self) -> list[Any]:
        return [place for place, count in zip(self.places, self.counts) if not count]

    def held(self) -> list[object]:
        messages: list[object] = []
        for number, code, site, values, holds, error, scene, test in list(self.latest):
            hit = {
                "number": number,
                "frame": scenes.place(code, abs(site) or code.co_firstlineno),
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
