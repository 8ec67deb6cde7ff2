"""C and C++ values. The items of containers come from lldb's own providers."""

from __future__ import annotations

import re
from collections.abc import Iterator

from casebook_view import (
    MAX_ITEMS,
    UnreadableError,
    Value,
    View,
    Walk,
    member,
    parts_of,
    read,
    scalar,
    text_view,
)

STRING = re.compile(r"std::(__cxx11::)?basic_string<char,.*>$")
STRING_VIEW = re.compile(r"std::basic_string_view<char,.*>$")
MAP = re.compile(r"std::(\w+::)?(unordered_)?(multi)?map<")
UNORDERED = re.compile(r"std::unordered_(multi)?(map|set)<.*>$")
PAGE = 4096


def c_string(value: Value, address: int) -> View:
    def text(limit: int) -> tuple[bytes, bool]:
        data = b""
        while len(data) < limit:
            # The next page may not be mapped.
            start = address + len(data)
            piece, end, _ = read(value, start, PAGE - start % PAGE).partition(b"\0")
            data += piece
            if end:
                return data[:limit], len(data) > limit
        return data[:limit], True

    return View(text=text)


def is_char(kind: Value) -> bool:
    return bool(kind.GetUnqualifiedType().GetName() == "char")


def view(value: Value) -> View:
    if value.GetType().IsReferenceType():
        value = value.Dereference()
    kind = value.GetType().GetCanonicalType().GetUnqualifiedType()
    name = kind.GetName() or ""
    if kind.IsPointerType():
        address, target = value.GetValueAsUnsigned(), kind.GetPointeeType()
        if address == 0:
            return View(leaf="NULL")
        if is_char(target):
            return c_string(value, address)
        if not target.IsAggregateType() or not target.IsTypeComplete():
            return View(leaf=hex(address))
        read(value, address, 1)
        return view(value.Dereference())
    if kind.IsArrayType():
        if is_char(kind.GetArrayElementType()) and value.GetLoadAddress() < 1 << 63:
            data = read(value, value.GetLoadAddress(), min(value.GetByteSize(), 1 << 20))
            return text_view(value, value.GetLoadAddress(), len(data.partition(b"\0")[0]))
        return View(count=value.GetNumChildren(), part=value.GetChildAtIndex)
    if not kind.IsAggregateType():
        return scalar(value)
    if STRING.match(name):
        start, size = member(value, "_M_dataplus", "_M_p"), member(value, "_M_string_length")
        return text_view(value, start.GetValueAsUnsigned(), size.GetValueAsUnsigned())
    if STRING_VIEW.match(name):
        start, size = member(value, "_M_str"), member(value, "_M_len")
        return text_view(value, start.GetValueAsUnsigned(), size.GetValueAsUnsigned())
    if is_left_to_lldb(name):
        return View(leaf=value.GetSummary() or "…")
    value = value.GetNonSyntheticValue()
    if UNORDERED.match(name):
        return hash_table(member(value, "_M_h"), is_map=bool(MAP.match(name)))
    if name.startswith("std::array<") and value.GetChildMemberWithName("_M_elems").IsValid():
        return view(member(value, "_M_elems"))
    provided = value.GetSyntheticValue()
    if provided.IsValid():
        count = provided.GetNumChildren()
        if count > MAX_ITEMS:
            raise UnreadableError
        if count == 0 or provided.GetChildAtIndex(0).GetName() == "[0]":
            is_map = bool(MAP.match(name))
            brackets = "{}" if is_map else "[]"
            return View(
                count=count, part=provided.GetChildAtIndex, is_map=is_map, brackets=brackets
            )
        first = provided.GetChildAtIndex(0)
        if re.match(r"std::(\w+::)?(unique|shared)_ptr<", name):
            is_plain = first.GetValueAsUnsigned() and not is_char(first.GetType().GetPointeeType())
            return view(first.Dereference() if is_plain else first)
        value = provided
    parts = parts_of(value)
    names = [part.GetName() or "" for part in parts]
    return View(count=len(parts), part=parts.__getitem__, names=names, brackets="{}")


def hash_table(table: Value, *, is_map: bool) -> View:
    """lldb 19 shows libstdc++'s unordered containers as empty."""
    item = table.GetType().GetCanonicalType().GetTemplateArgumentType(1)
    count = member(table, "_M_element_count").GetValueAsUnsigned()
    word = table.GetProcess().GetAddressByteSize()
    if count > MAX_ITEMS or not item.IsValid():
        raise UnreadableError
    offset = max(word, item.GetByteAlign() if hasattr(item, "GetByteAlign") else word)

    def nodes() -> Iterator[int]:
        node = member(table, "_M_before_begin", "_M_nxt").GetValueAsUnsigned()
        while node:
            yield node + offset
            node = int.from_bytes(read(table, node, word), "little")

    walk = Walk(nodes())

    def part(index: int) -> Value:
        return table.CreateValueFromAddress("item", walk.at(index), item)

    return View(count=count, part=part, is_map=is_map, brackets="{}" if is_map else "[]")


def is_left_to_lldb(name: str) -> bool:
    """The strings of libc++, whose layout varies."""
    return bool(re.match(r"std::__(1|ndk1)::basic_string", name))
