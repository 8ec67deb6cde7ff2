"""Watches a place, and tells the writes that gave an expression its value there."""

from __future__ import annotations

import _ast

import casebook_places as places
import casebook_reporting as reporting
import casebook_scenes as scenes
import casebook_shapes as shapes
from casebook_channel import Refusal
from casebook_following import MAX_LINES, Following
from casebook_paths import NOWHERE
from casebook_provenance import Write
from casebook_reading import Reading, Variables
from casebook_statements import quietly
from casebook_values import freeze

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType, FrameType
    from typing import Any

    from casebook_channel import Channel
    from casebook_events import Interest
    from casebook_following import Activation
    from casebook_scenes import Message
    from casebook_shapes import Shape

    # The write, the value as it was and the last change inside it; or why there is no write.
    Answer = tuple[Write, Any, Write | None] | str

MAX_HITS = 50_000
MAX_PROPERTIES = 8

_STOPPED = f"values are followed for the first {MAX_LINES:,} lines, and the place was hit later"


class Origins(Following):
    """Answers for the last hit before the first failure, or else before the end."""

    def __init__(self, channel: Channel, watch: Any) -> None:
        asked = watch["origin"]
        self.place, self.text = asked["place"], asked["expression"].strip()
        self.condition = scenes.condition("if", asked["condition"])
        scenes.condition("expression", self.text)
        self.node = quietly(compile, self.text, "<string>", "eval", _ast.PyCF_ONLY_AST, True).body
        if not isinstance(self.node, shapes.PATHS):
            advice = "give one of its variables, attributes or items, such as `cart.items[0].price`"
            raise Refusal(f"`expression` `{self.text}` was never stored anywhere; {advice}")
        self.shape = shapes.Shape([_ast.Expr(self.node)], range(1, 2))
        # The ids of the code that has the place.
        self.homes: set[int] = set()
        super().__init__(channel)

    def start_over(self) -> None:
        super().start_over()
        self.hits = 0
        # The test of the last hit, and its answer.
        self.last: tuple[str | None, Answer] | None = None
        self.has_told = False

    def interest(self, code: CodeType) -> Interest | None:
        if "function" in self.place:
            is_home = places.is_function(code, self.place["function"])
        else:
            is_home = places.is_in(code, self.place["line"][0])
            shape = shapes.shape_at(code, self.place["line"][1]) if is_home else None
            is_home = shape is not None and not places.lines_of(code).isdisjoint(shape.lines)
        if is_home:
            self.homes.add(id(code))
        return super().interest(code)

    def start(self, frame: FrameType) -> bool:
        is_followed = super().start(frame)
        is_home = id(frame.f_code) in self.homes
        if is_home and "function" in self.place:
            activation = self.activations.get(id(frame)) if is_followed else None
            self.hit(frame, activation.variables if activation else None)
        return is_followed or is_home

    def starting(self, frame: FrameType, activation: Activation, shape: Shape) -> None:
        if id(frame.f_code) in self.homes and self.place.get("line", (0, 0))[1] in shape.lines:
            self.hit(frame, activation.variables)

    def pass_by(self, frame: FrameType, line: int) -> None:
        if id(frame.f_code) not in self.homes or "line" not in self.place:
            super().pass_by(frame, line)
        elif line == self.place["line"][1]:
            self.hit(frame, None)

    def hit(self, frame: FrameType, variables: Variables | None) -> None:
        holds = self.condition.holds(frame) if self.condition and variables else True
        if holds is False or self.has_told:
            return
        if not self.is_holding:
            self.hold()
        self.hits += 1
        answer: Any = _STOPPED if holds is True else f"`if` raised {holds}"
        if variables and holds is True:
            answer = self.read(frame, variables)
        self.last = reporting.reporter.current, answer

    def read(self, frame: FrameType, variables: Variables, depth: int = 0) -> Answer:
        if self.hits > MAX_HITS:
            return f"the place was hit over {MAX_HITS:,} times; pick a hit with `if`"
        reading = Reading(self.shape, variables, self.made, self.unfollowed)
        values = reading.begin(frame, self.shape.reads)
        if id(self.node) in values:
            write = reading.known[id(self.node)]
            return (
                write,
                freeze(values[id(self.node)]),
                write.contents.last if write.contents else None,
            )
        lost: Any = next(one for one in self.shape.reads if id(one) not in values)
        holder = values.get(id(getattr(lost, "value", None)), NOWHERE)
        code = _getter(holder, getattr(lost, "attr", ""))
        field = code and _field_behind(code)
        if field and field != lost.attr and depth < MAX_PROPERTIES:
            name, lost.attr = lost.attr, field
            try:
                return self.read(frame, variables, depth + 1)
            finally:
                lost.attr = name
        if code and lost is self.node:
            write = Write(
                code, code.co_firstlineno, "computed by this property when read", None, None
            )
            write.frozen = _evaluated(self.text, frame)
            write.gap = "a property stores nothing; ask about what it reads"
            return write, write.frozen, None
        value = scenes.Expression(self.text).evaluate(frame)
        if type(value) is scenes.Failure:
            return f"`{self.text}` raised {value}; it is evaluated before the statement runs"
        return f"`{shapes.text(lost)}` is computed when it is read; ask about what it is stored in"

    def crash(self, error: BaseException) -> None:
        if reporting.reporter.current and self.last:
            self.flush()
            self.has_told = True

    def unseen(self) -> list[Any]:
        return [] if self.hits else [self.place]

    def held(self) -> list[object]:
        if self.last is None or self.has_told:
            return []
        test, answer = self.last
        origin = {"gap": answer} if isinstance(answer, str) else self.describe(*answer)
        counts = {"places": [self.hits], "total": self.hits}
        return [{"counts": counts}, {"origin": {"test": test, **origin}}]

    def describe(self, write: Write, frozen: Any, change: Write | None) -> Message:
        chain = write.chain()
        messages = [one.message() for one in chain]
        gap = chain[0].gap
        if write.length > len(chain):
            messages[1]["how"] += f", after {write.length - len(chain)} writes that are not listed,"
        if change:
            how = f"changed last, when a value was {change.how}"
            value = scenes.variable(self.text, frozen)
            messages.append({**change.message(), "how": how, "value": value})
        return {"writes": messages, "gap": gap}


def _getter(holder: object, name: str) -> CodeType | None:
    members = (vars(base).get(name) for base in type(holder).__mro__ if name in vars(base))
    member = next(members, None)
    return getattr(member.fget, "__code__", None) if type(member) is property else None


def _field_behind(getter: CodeType) -> str | None:
    """The attribute that a property returns, if it does nothing else."""
    found = {shapes.shape_at(getter, line) for line in places.lines_of(getter)}
    body = [one for shape in found if shape for one in shape.statements]
    value = body[0].value if len(body) == 1 and isinstance(body[0], _ast.Return) else None
    is_own = isinstance(value, _ast.Attribute) and shapes.text(value.value) == getter.co_varnames[0]
    return value.attr if is_own else None  # type: ignore[union-attr]


def _evaluated(text: str, frame: FrameType) -> Any:
    value = scenes.Expression(text).evaluate(frame)
    return value if type(value) is scenes.Failure else freeze(value)
