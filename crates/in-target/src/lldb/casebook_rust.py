"""Rust values, read from the layout of the standard library's types."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from typing import Any

import casebook_dynamic
import lldb
from casebook_view import (
    MAX_ITEMS,
    UnreadableError,
    Value,
    View,
    Walk,
    array_view,
    member,
    parts_of,
    read,
    scalar,
    tag_offset,
    text_view,
)

STR = re.compile(r"(&(mut )?|\*(const|mut) )(str|std::path::Path|std::ffi::os_str::OsStr)$")
SLICE = re.compile(r"(&(mut )?|\*(const|mut) |alloc::boxed::Box<)\[")
WRAPPERS = {
    "Cell": "value",
    "RefCell": "value",
    "UnsafeCell": "value",
    "ManuallyDrop": "value",
    "Mutex": "data",
    "RwLock": "data",
    "NonNull": "pointer",
    "Unique": "pointer",
}
TEXT_WRAPPERS = ("String", "PathBuf", "OsString")
MAX_HOPS = 16
MAX_TREE_HEIGHT = 20
CONTROL_CHUNK = 1024


def innermost(value: Value) -> int:
    """The number or pointer inside wrappers such as `NonNull`."""
    for _ in range(MAX_HOPS):
        if not value.GetType().IsAggregateType():
            return int(value.GetValueAsUnsigned())
        value = value.GetNonSyntheticValue().GetChildAtIndex(0)
    raise UnreadableError


def short_name(name: str) -> str:
    return name.split("<")[0].split("::")[-1]


def without_arguments(name: str) -> str:
    name, changes = name.replace("->", ""), 1
    while changes:
        name, changes = re.subn(r"<[^<>]*>", "", name)
    return name


def last_segment(name: str) -> str:
    """`Some` of `Option<a::B>::Some<a::B>`."""
    return short_name(without_arguments(name))


def is_future(value: Value) -> bool:
    """Whether it is the state of an `async` function or block."""
    return last_segment(value.GetType().GetName() or "").startswith("{async_")


def is_standard(name: str) -> bool:
    return name.startswith(("alloc::", "core::", "std::"))


def peel(value: Value) -> Value:
    """What references, boxes, counted pointers, pins and cells hold."""
    for _ in range(MAX_HOPS):
        value = value.GetNonSyntheticValue()
        kind = value.GetType().GetCanonicalType()
        name = kind.GetName() or ""
        short = short_name(name) if is_standard(name) and not kind.IsArrayType() else ""
        if kind.IsPointerType():
            if value.GetValueAsUnsigned() == 0 or not kind.GetPointeeType().GetByteSize():
                break
            read(value, value.GetValueAsUnsigned(), 1)
            value = value.Dereference()
        elif short in ("Rc", "Arc"):
            pointer = member(value, "ptr", "pointer")
            if pointer.GetType().IsPointerType():
                value = member(pointer.Dereference(), "value" if short == "Rc" else "data")
            elif (held := casebook_dynamic.concrete(pointer)) is not None:
                value = held
            else:
                break
        elif short == "Pin":
            value = value.GetChildAtIndex(0)
        elif "dyn " in name and (held := casebook_dynamic.concrete(value)) is not None:
            value = held
        elif short in WRAPPERS and value.GetChildMemberWithName(WRAPPERS[short]).IsValid():
            value = member(value, WRAPPERS[short])
        else:
            break
    return value


def view(value: Value) -> View:
    value = peel(value)
    kind = value.GetType().GetCanonicalType()
    name = kind.GetName() or ""
    if kind.IsArrayType():
        return View(count=value.GetNumChildren(), part=value.GetChildAtIndex)
    if name == "()":
        return View(leaf="()")
    if not kind.IsAggregateType():
        return primitive(value, kind)
    if STR.match(name) or name.startswith("alloc::boxed::Box<str,"):
        start, size = member(value, "data_ptr"), member(value, "length")
        return text_view(value, innermost(start), innermost(size))
    if SLICE.match(name):
        start = member(value, "data_ptr")
        item, count = start.GetType().GetPointeeType(), innermost(member(value, "length"))
        return array_view(value, item, count, lambda i: innermost(start) + i * item.GetByteSize())
    if kind.GetNumberOfFields() and kind.GetFieldAtIndex(0).GetName() == "$variants$":
        found = fields(variant_of(value))
        found.variant = found.leaf or found.head.strip()
        return found
    if name == "anyhow::Error":
        return anyhow_error(value)
    if name == "std::io::error::Error":
        return io_error(value)
    return (is_standard(name) and collection(value, name)) or fields(value)


def anyhow_error(error: Value) -> View:
    """Its messages and errors, outermost first."""
    parts, rest = [], error
    try:
        for _ in range(MAX_HOPS):
            name = (rest.GetType().GetName() or "").split("<")[0]
            if name == "anyhow::Error":
                rest = casebook_dynamic.anyhow_object(rest)
            elif name == "anyhow::error::ContextError":
                parts.append(member(rest, "context"))
                rest = member(rest, "error")
            elif name.startswith("anyhow::wrapper::"):
                rest = member(rest, "__0")
            else:
                break
    except UnreadableError:
        return fields(error)
    parts.append(rest)
    names = ["message", "cause", *(f"cause{number}" for number in range(2, len(parts)))]
    return View(
        count=len(parts),
        part=parts.__getitem__,
        names=names[: len(parts)],
        head="Error ",
        brackets="{  }",
    )


def io_error(error: Value) -> View:
    """It is one word, whose lowest two bits say what the rest is."""
    bits = innermost(error)
    tag, code = bits & 3, bits >> 32
    if tag == 2:
        return View(leaf=f'Os {{ code: {code}, message: "{os.strerror(code & 0xFFFF)}" }}')
    name = {0: "SimpleMessage", 1: "Custom", 3: "ErrorKind"}[tag]
    kind = error.GetTarget().FindFirstType(f"std::io::error::{name}")
    if not kind.IsValid():
        return fields(error)
    if tag != 3:
        return fields(error.CreateValueFromAddress("error", bits - tag, kind))
    kinds = [one.GetName() for one in kind.GetEnumMembers() if one.GetValueAsUnsigned() == code]
    return View(leaf=f"Kind({kinds[0]})") if kinds else fields(error)


def primitive(value: Value, kind: Any) -> View:
    basic = kind.GetBasicType()
    if basic == lldb.eBasicTypeUnsignedChar:
        return View(leaf=str(value.GetValueAsUnsigned()))
    if basic in (lldb.eBasicTypeSignedChar, lldb.eBasicTypeChar):
        return View(leaf=str(value.GetValueAsSigned()))
    if basic == lldb.eBasicTypeChar32:
        return View(leaf=repr(chr(min(value.GetValueAsUnsigned(), 0x10FFFF))))
    found = scalar(value)
    if kind.GetTypeClass() == lldb.eTypeClassEnumeration:
        found.variant = found.leaf
    return found


def fields(value: Value) -> View:
    name = value.GetType().GetName() or ""
    parts = parts_of(value.GetNonSyntheticValue())
    names = [re.sub(r"^__(\d+)$", r"\1", part.GetName() or "") for part in parts]
    head = "" if name.startswith("(") else last_segment(name)
    if not parts:
        return View(leaf=head or "()")
    brackets = "()"
    if not names[0].isdigit():
        head, brackets = head + " ", "{  }"
    return View(count=len(parts), part=parts.__getitem__, names=names, head=head, brackets=brackets)


def variant_of(value: Value) -> Value:
    """lldb keeps only the low 32 bits of each variant's tag, in the variant's name."""
    variants = parts_of(value.GetChildAtIndex(0).GetNonSyntheticValue())
    variants = [variant.GetNonSyntheticValue() for variant in variants]
    default = next((one for one in variants if one.GetName() == "$variant$"), None)
    for variant in variants:
        tag = variant.GetType().GetFieldAtIndex(0)
        if variant is default or tag.GetName() != "$discr$":
            continue
        size, offset = tag.GetType().GetByteSize(), tag_offset(tag)
        own = variant.CreateChildAtOffset("tag", offset, tag.GetType())
        data = own.GetData().ReadRawData(lldb.SBError(), 0, size)
        if not data:
            raise UnreadableError
        actual = int.from_bytes(data, "little")
        wanted = int(variant.GetName().rsplit("$", 1)[1])
        mask = (1 << min(size * 8, 32)) - 1
        if actual & mask != wanted & mask:
            continue
        if default is not None and size > 4:
            high = 1 << 63 if is_capacity(default.GetType(), offset) else 0
            if actual != wanted | high:
                continue
        held = member(variant, "value")
        # It lies over the whole enum, wherever lldb has put it.
        return variant.CreateChildAtOffset("data", 0, held.GetType()) if offset else held
    if default is None and len(variants) != 1:
        raise UnreadableError
    return member(variants[0] if default is None else default, "value")


def is_capacity(kind: Any, offset: int) -> bool:
    """Whether a capacity lies at `offset`; tags stored there start at 2**63."""
    if (kind.GetName() or "").endswith(("::UsizeNoHighBit", "raw_vec::Cap")):
        return True
    for index in range(kind.GetNumberOfFields()):
        field = kind.GetFieldAtIndex(index)
        inner = offset - field.GetOffsetInBytes()
        if 0 <= inner < field.GetType().GetByteSize() and is_capacity(field.GetType(), inner):
            return True
    return False


def buffer_of(value: Value) -> tuple[int, int]:
    """The start and the capacity of a `Vec` or `VecDeque`."""
    raw = member(value, "buf")
    if raw.GetChildMemberWithName("inner").IsValid():
        raw = member(raw, "inner")
    return innermost(member(raw, "ptr")), innermost(member(raw, "cap"))


def collection(value: Value, name: str) -> View | None:
    short = short_name(name)
    if short in TEXT_WRAPPERS:
        for _ in range(3):
            if not value.GetChildMemberWithName("len").IsValid():
                value = value.GetChildAtIndex(0).GetNonSyntheticValue()
        return text_view(value, buffer_of(value)[0], innermost(member(value, "len")))
    if short in ("Vec", "VecDeque"):
        item = value.GetType().GetTemplateArgumentType(0)
        (start, room), size = buffer_of(value), item.GetByteSize()
        count = innermost(member(value, "len"))
        if size and count > room:
            raise UnreadableError
        head = innermost(member(value, "head")) if short == "VecDeque" else 0
        return array_view(value, item, count, lambda i: start + (head + i) % max(room, 1) * size)
    if short in ("Rc", "Arc") and "<str>" in member(value, "ptr", "pointer").GetTypeName():
        pointer = member(value, "ptr", "pointer")
        counts = 2 * value.GetProcess().GetAddressByteSize()
        start, size = innermost(member(pointer, "data_ptr")), innermost(member(pointer, "length"))
        return text_view(value, start + counts, size)
    if short == "HashMap":
        return hash_table(member(value, "base", "table"), is_map=True)
    if short == "HashSet":
        return hash_table(member(value, "base", "map", "table"), is_map=False)
    if short == "BTreeMap":
        return tree(value, is_map=True)
    if short == "BTreeSet":
        return tree(member(value, "map"), is_map=False)
    return None


def hash_table(table: Value, *, is_map: bool) -> View:
    pair = table.GetType().GetTemplateArgumentType(0).GetCanonicalType()
    control, mask, count = (
        innermost(member(table, "table", name)) for name in ("ctrl", "bucket_mask", "items")
    )
    if mask & (mask + 1) or count > mask + 1 or mask > MAX_ITEMS:
        raise UnreadableError

    def full_buckets() -> Iterator[int]:
        for start in range(0, mask + 1, CONTROL_CHUNK):
            chunk = read(table, control + start, min(CONTROL_CHUNK, mask + 1 - start))
            yield from (start + i for i, byte in enumerate(chunk) if byte < 0x80)

    walk = Walk(full_buckets())

    def part(index: int) -> Value:
        address = control - (walk.at(index) + 1) * pair.GetByteSize()
        entry = table.CreateValueFromAddress("item", address, pair)
        return entry if is_map else member(entry, "__0")

    return View(count=count, part=part, is_map=is_map, brackets="{}")


def tree(value: Value, *, is_map: bool) -> View:
    count = innermost(member(value, "length"))
    if count == 0:
        return View(brackets="{}", is_map=is_map)
    root = member(variant_of(member(value, "root")), "__0")
    pointer, height = member(root, "node", "pointer"), innermost(member(root, "height"))
    if count > MAX_ITEMS or height > MAX_TREE_HEIGHT:
        raise UnreadableError
    leaf, word = pointer.GetType().GetPointeeType(), pointer.GetByteSize()
    key, held = (value.GetType().GetTemplateArgumentType(i) for i in (0, 1))

    def entries(address: int, level: int) -> Iterator[tuple[int, int]]:
        node = value.CreateValueFromAddress("node", address, leaf)
        length = innermost(member(node, "len"))
        keys, values = (member(node, name).GetLoadAddress() for name in ("keys", "vals"))
        if not 0 < length < 12:
            raise UnreadableError
        for i in range(length + 1):
            if level:
                edge = read(value, address + leaf.GetByteSize() + i * word, word)
                yield from entries(int.from_bytes(edge, "little"), level - 1)
            if i < length:
                yield keys + i * key.GetByteSize(), values + i * held.GetByteSize()

    walk = Walk(entries(innermost(pointer), height))

    def key_at(index: int) -> Value:
        return value.CreateValueFromAddress("key", walk.at(index)[0], key)

    def value_at(index: int) -> Value:
        return value.CreateValueFromAddress("item", walk.at(index)[1], held)

    if is_map:
        return View(count=count, part=value_at, key=key_at, is_map=True, brackets="{}")
    return View(count=count, part=key_at, brackets="{}")
