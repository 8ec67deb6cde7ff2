"""A value as its language sees it. Memory may hold garbage, so every walk is bounded."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Callable

import lldb

Value = Any

MAX_ITEMS = 1 << 31
LINE_ITEMS = 20
LINE_CHARS = 800
LINE_DEPTH = 5
LINE_VALUES = 120
NESTED_TEXT_BYTES = 200
FULL_TEXT_BYTES = 1 << 20


class UnreadableError(Exception):
    """The memory does not hold a value of this type."""


@dataclass
class View:
    """A leaf, a string or something with parts."""

    leaf: str | None = None
    text: Callable[[int], tuple[bytes, bool]] | None = None
    count: int = 0
    part: Callable[[int], Value] = lambda _: None
    # Parts without names are items.
    names: list[str] | None = None
    head: str = ""
    brackets: str = "[]"
    is_map: bool = False
    # For maps that store no pairs: their parts are the values alone.
    key: Callable[[int], Value] | None = None
    variant: str | None = None

    def entry(self, index: int, viewer: Viewer) -> tuple[Value, Value]:
        """A key of a map, and its value."""
        if self.key:
            return self.key(index), self.part(index)
        pair = viewer(self.part(index))
        return pair.part(0), pair.part(1)


Viewer = Callable[[Value], View]


def read(value: Value, address: int, size: int) -> bytes:
    if size == 0:
        return b""
    data = value.GetProcess().ReadMemory(address, size, lldb.SBError())
    if not data:
        raise UnreadableError
    return bytes(data)


def text_view(value: Value, address: int, size: int) -> View:
    if size > MAX_ITEMS:
        raise UnreadableError
    return View(text=lambda limit: (read(value, address, min(size, limit)), size > limit))


def array_view(value: Value, item: Any, count: int, address: Callable[[int], int]) -> View:
    if count > MAX_ITEMS:
        raise UnreadableError
    if count and item.GetByteSize():
        read(value, address(count - 1), 1)
    return View(count=count, part=lambda i: value.CreateValueFromAddress("item", address(i), item))


def parts_of(value: Value) -> list[Value]:
    return [value.GetChildAtIndex(i) for i in range(value.GetNumChildren(1000))]


def member(value: Value, *path: str) -> Value:
    for name in path:
        value = value.GetNonSyntheticValue().GetChildMemberWithName(name)
    if not value.IsValid():
        raise UnreadableError
    return value.GetNonSyntheticValue()


def tag_offset(tag: Any) -> int:
    """Where the tag of a Rust enum lies. lldb takes that for the width of a bit-field."""
    return int(tag.GetBitfieldSizeInBits() or tag.GetOffsetInBytes())


def scalar(value: Value) -> View:
    shown = value.GetValue()
    if shown is None:
        raise UnreadableError
    return View(leaf=shown)


class Walk:
    """Indexes an iterator, running it no further than is asked."""

    def __init__(self, items: Iterator[Any]) -> None:
        self.items = items
        self.seen: list[Any] = []

    def at(self, index: int) -> Any:
        while len(self.seen) <= index:
            item = next(self.items, None)
            if item is None:
                raise UnreadableError
            self.seen.append(item)
        return self.seen[index]


class Line:
    """Writes one value on one line."""

    def __init__(self, viewer: Viewer) -> None:
        self.viewer = viewer
        self.left = LINE_VALUES

    def show(self, value: Value, depth: int = 0) -> str:
        self.left -= 1
        try:
            return self._show(self.viewer(value), depth)
        except (UnreadableError, OverflowError, RecursionError):
            return "<unreadable>"

    def _show(self, view: View, depth: int) -> str:
        if view.leaf is not None:
            return view.leaf
        if view.text:
            data, is_cut = view.text(NESTED_TEXT_BYTES if depth else FULL_TEXT_BYTES)
            return json.dumps(data.decode(errors="replace"), ensure_ascii=False) + "…" * is_cut
        parts: list[str] = []
        for index in range(min(view.count, LINE_ITEMS) if depth < LINE_DEPTH else 0):
            if self.left <= 0 or sum(map(len, parts)) > LINE_CHARS:
                break
            parts.append(self._part(view, index, depth + 1))
        head = view.head
        if len(parts) < view.count:
            parts.append("…")
            if view.names is None:
                head = f"len={view.count} {head}"
        half = len(view.brackets) // 2
        return head + view.brackets[:half] + ", ".join(parts) + view.brackets[half:]

    def _part(self, view: View, index: int, depth: int) -> str:
        if view.is_map:
            return ": ".join(self.show(one, depth) for one in view.entry(index, self.viewer))
        name = view.names[index] if view.names else ""
        shown = self.show(view.part(index), depth)
        return f"{name}: {shown}" if name and not name.isdigit() else shown
