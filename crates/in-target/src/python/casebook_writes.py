"""Finds what a statement has written inside objects, by comparing them before and after it.

Only ids and plain keys are remembered, so that the program's objects die when they would have. An
id that is used again can hide a write. Every value that is told is read after the statement.
"""

from __future__ import annotations

from _collections import deque
from itertools import islice

import casebook_paths as paths
from casebook_paths import NOWHERE, Path
from casebook_values import fields_of, freeze, is_composite, is_shown_whole, preview

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from casebook_paths import Paths, Scope
    from casebook_scenes import Snapshot

# In a larger container only the length is compared, and an item that a statement names.
MAX_COMPARED_ITEMS = 1_000
# How many of the objects inside one that a statement names are compared too, and how deep.
MAX_INNER_OBJECTS = 24
MAX_DEPTH = 2
# With more changes than this, the whole object is shown.
MAX_LISTED_CHANGES = 4
# So is a container that takes no more than this, unless the statement names the item.
SHORT_CHARS = 50

DELETED = ("", "(deleted)", None)

_CONTAINERS = (list, dict, set, deque)


class Outline:
    """Which objects one object holds."""

    def __init__(self, value: Any, depth: int, room: list[int]) -> None:
        self.identity = id(value)
        self.base: Any = _container_base(value)
        self.length = self.base.__len__(value) if self.base else 0
        self.keys: list[Any] | None = None
        self.items: list[int] | None = None
        if self.base and self.length <= MAX_COMPARED_ITEMS:
            self.items = list(map(id, _items(value, self.base)))
            if self.base is dict and paths.are_plain(dict.keys(value)):
                self.keys = list(dict.keys(value))
        fields = _fields(value)
        self.fields = {name: id(field) for name, field in fields.items()}
        self.inner: dict[str, Outline] = {}
        for name, field in fields.items() if depth < MAX_DEPTH else ():
            if room[0] and _may_change(field):
                room[0] -= 1
                self.inner[name] = Outline(field, depth + 1, room)


class Before:
    """What a statement that is about to run may write to."""

    def __init__(self, named: Paths, scope: Scope, receiver: str | None, is_thorough: bool) -> None:
        self.is_thorough = is_thorough
        self.targets: list[tuple[Path, int]] = []
        self.objects: list[tuple[Path, Outline]] = []
        for path in filter(None, map(scope.path, named.targets)):
            # The frame's own variables are compared anyway.
            if path.steps or (path.root not in scope.own_names and scope.own is not scope.outer):
                self.targets.append((path, id(path.follow(scope))))
        if not is_thorough:
            return
        wanted = [_nearest(scope, node) for node in named.objects]
        if receiver and named.has_call:
            wanted.append(Path(receiver))
        seen = set()
        for path in filter(None, wanted):
            value = path.follow(scope)
            if id(value) not in seen and _may_change(value):
                seen.add(id(value))
                self.objects.append((path, Outline(value, 0, [MAX_INNER_OBJECTS])))


class Writes:
    """What a statement has written, as frozen values by their paths."""

    def __init__(self, before: Before, scope: Scope) -> None:
        self.found: Snapshot = {}
        # The variables through which something was found.
        self.roots: set[str] = set()
        # The ids of the objects whose changes have been found.
        self.compared: set[int] = set()
        self.named: set[str] = set()
        for path, old in before.targets:
            value = path.follow(scope)
            if id(value) != old and value is not NOWHERE:
                self.found[str(path)] = freeze(value)
                self.roots.add(path.root)
            if path.steps and type(path.steps[-1]) is tuple:
                self.named.add(str(Path(path.root, path.steps[:-1])))
        self.is_named_enough = bool(self.found)
        for path, outline in before.objects:
            if self.compare(str(path), path.follow(scope), outline):
                self.roots.add(path.root)

    def compare(self, name: str, value: Any, old: Outline) -> bool:
        """Returns whether anything in `value` has changed."""
        is_same = id(value) == old.identity and _container_base(value) is old.base
        if not is_same or id(value) in self.compared:
            return False
        self.compared.add(id(value))
        fields = _fields(value)
        changed = [key for key, field in fields.items() if old.fields.get(key) != id(field)]
        changed += [key for key in old.fields if key not in fields]
        if len(changed) > MAX_LISTED_CHANGES:
            self.found[name] = freeze(value)
            return True
        has_changed = bool(old.base) and self.compare_items(name, value, old)
        for key in changed:
            frozen = freeze(fields[key]) if key in fields else DELETED
            self.found[_field_name(name, value, key)] = frozen
        for key, inner in old.inner.items():
            if key in fields and key not in changed:
                has_changed |= self.compare(_field_name(name, value, key), fields[key], inner)
        return has_changed or bool(changed)

    def compare_items(self, name: str, value: Any, old: Outline) -> bool:
        length = old.base.__len__(value)
        is_listed = old.items is not None and length <= 2 * MAX_COMPARED_ITEMS
        items = list(map(id, _items(value, old.base))) if is_listed else None
        is_same = length == old.length and items == old.items
        if is_same and (old.keys is None or _has_keys(value, old.keys)):
            return False
        is_named = name in self.named
        is_long = len(preview(value)) > SHORT_CHARS
        changes = _changed_items(value, old, items) if is_named or is_long else []
        if 0 < len(changes) <= MAX_LISTED_CHANGES:
            # The statement may have called the same item `[-1]`.
            if not (
                is_named and self.is_named_enough and len(changes) == 1 and old.base is not dict
            ):
                for key, one in changes:
                    self.found[f"{name}[{preview(key)}]"] = (
                        DELETED if one is NOWHERE else freeze(one)
                    )
        elif is_long and length != old.length and type(value) is old.base and old.length:
            self.found[f"len({name})"] = length
        elif not (is_named and self.is_named_enough):
            self.found[name] = freeze(value)
        return True


def _changed_items(value: Any, old: Outline, items: list[int] | None) -> list[tuple[Any, object]]:
    """Each key with its new item. There are none if single items cannot tell what happened."""
    if paths.item_base(value) is not old.base:
        return []
    added = old.base.__len__(value) - old.length
    if old.base is dict:
        if items is None or old.items is None or old.keys is None:
            count = added if 0 < added <= MAX_LISTED_CHANGES else 0
            last = list(islice(reversed(dict.items(value)), count))
            return last[::-1] if paths.are_plain([key for key, _ in last]) else []
        if not paths.are_plain(dict.keys(value)):
            return []
        before = dict(zip(old.keys, old.items))
        changes = [(key, one) for key, one in dict.items(value) if before.pop(key, None) != id(one)]
        return changes + [(key, NOWHERE) for key in before]
    if items is None or old.items is None or added < 0:
        return []
    indexes = [index for index, one in enumerate(old.items) if items[index] != one]
    indexes += range(old.length, len(items))
    return [(index, paths.item(value, index)) for index in indexes[: MAX_LISTED_CHANGES + 1]]


def _has_keys(value: Any, keys: list[Any]) -> bool:
    return list(map(id, dict.keys(value))) == list(map(id, keys))


def _nearest(scope: Scope, node: Any) -> Path | None:
    """The path of `node`, or else of the last thing on the way to it that can be reached."""
    while True:
        path = scope.path(node)
        if path and path.follow(scope) is not NOWHERE:
            return path
        if type(node).__name__ not in ("Attribute", "Subscript"):
            return None
        node = node.value


def _container_base(value: object) -> Any:
    kind = type(value)
    return next((base for base in _CONTAINERS if issubclass(kind, base)), None)


def _items(value: Any, base: Any) -> Any:
    return dict.values(value) if base is dict else base.__iter__(value)


def _may_change(value: object) -> bool:
    kind = type(value)
    is_code = issubclass(kind, type) or kind is type(paths) or kind is type(_may_change)
    return value is not NOWHERE and is_composite(kind) and not is_code


def _fields(value: object) -> dict[str, object]:
    kind = type(value)
    if kind is list or kind is dict or issubclass(kind, tuple) or is_shown_whole(value):
        return {}
    return dict(fields_of(value)[:MAX_COMPARED_ITEMS])


def _field_name(owner: str, value: object, key: str) -> str:
    """A property of the same name may give something else."""
    is_hidden = not key.isidentifier() or paths.is_intercepted(value, key)
    is_stored = is_hidden and paths.item(paths.own_dict(value), key) is not NOWHERE
    return f"vars({owner})[{key!r}]" if is_stored else f"{owner}.{key}"
