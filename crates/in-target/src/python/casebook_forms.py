"""Short forms for the types of well-known libraries, made without changing their values.

A form is given the value and a function that shows a part of it.
"""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    Show = Callable[[object], str]

# Nulls and ranges take a pass over the data, so larger arrays go without.
MAX_SCANNED_CELLS = 1_000_000
FIRST_VALUES = 3
LISTED_COLUMNS = 12

# What a library keeps on the user's objects for its own use.
BOOKKEEPING = frozenset(("_sa_instance_state", "_sa_adapter", "_django_version"))

# The types of these modules, or these types, have a `__repr__` that reads only their own state.
_PURE_MODULES = frozenset(
    "_io _thread array datetime decimal fractions ipaddress pathlib re socket typing uuid zoneinfo "
    "numpy.dtypes pandas._libs.missing pandas._libs.tslibs".split()
)
_PURE_TYPES = frozenset(
    "builtins.NotImplementedType builtins.code builtins.coroutine builtins.async_generator "
    "builtins.ellipsis builtins.frame builtins.memoryview logging.Logger numpy.dtype "
    "types.GenericAlias types.UnionType pandas.Timestamp pandas.Timedelta".split()
)


def full_name(kind: type) -> str:
    # Through `type`, since a metaclass may override either.
    module, name = (vars(type)[part].__get__(kind) for part in ("__module__", "__name__"))
    return f"{module if type(module) is str else ''}.{name}"


def has_pure_repr(owner: type) -> bool:
    """Whether the `__repr__` that `owner` defines is known to have no effect."""
    name = full_name(owner)
    parts = name.split(".")
    is_scalar = any(full_name(base) == "numpy.generic" for base in owner.__mro__)
    is_listed = any(".".join(parts[:end]) in _PURE_MODULES for end in range(1, len(parts)))
    return is_listed or name in _PURE_TYPES or (is_scalar and parts[0] == "numpy")


def _state(value: object) -> Any:
    return object.__getattribute__(value, "__dict__")


def _member(value: Any, show: Show) -> str:
    state = _state(value)
    name = f".{state['_name_']}" if state.get("_name_") else ""
    return f"<{type(value).__name__}{name}: {show(state['_value_'])}>"


def _mock(value: Any, show: Show) -> str:
    state = _state(value)
    name = state.get("_mock_name") or state.get("_mock_new_name")
    return f"<{type(value).__name__} {show(name)}>" if name else f"<{type(value).__name__}>"


def _test_case(value: Any, show: Show) -> str:
    name = _state(value).get("_testMethodName")
    return f"<{type(value).__name__} {name}>" if type(name) is str else f"<{type(value).__name__}>"


def _query_set(value: Any, show: Show) -> str:
    state = _state(value)
    rows = state["_result_cache"]
    content = "not evaluated" if rows is None else show(rows)
    return f"<{type(value).__name__} of {state['model'].__name__}: {content}>"


def _manager(value: Any, show: Show) -> str:
    return f"<{type(value).__name__} of {_state(value)['model'].__name__}>"


def _statement(value: Any, show: Show) -> str:
    return f"<{type(value).__name__}: not evaluated>"


def _future(value: Any, show: Show) -> str:
    return f"<{type(value).__name__} {value._state.lower()}>"


def _task(value: Any, show: Show) -> str:
    frame = getattr(value._coro, "cr_frame", None)
    where = f" in {frame.f_code.co_name} at line {frame.f_lineno}" if frame else ""
    return f"<{type(value).__name__} {show(value.get_name())} {value._state.lower()}{where}>"


def _array(value: Any, show: Show) -> str:
    plain = sys.modules["numpy"].ndarray
    array = plain.view(value, plain)
    return f"{type(value).__name__}(shape={array.shape}, {_cells(array, show)})"


def _series(value: Any, show: Show) -> str:
    cells = sys.modules["pandas"].Series._values.fget(value)
    return f"{type(value).__name__}(length={len(cells)}, {_cells(cells, show)})"


def _table(value: Any, show: Show) -> str:
    names, rows = value._mgr.axes
    # Indexing the table itself would fill its cache of columns.
    columns = [
        f"{show(names[index])}: {_cells(value._mgr.iget_values(index), show)}"
        for index in range(min(len(names), LISTED_COLUMNS))
    ]
    if len(names) > len(columns):
        columns.append(f"… {len(names) - len(columns)} more")
    return f"{type(value).__name__}({'; '.join([f'shape={(len(rows), len(names))}', *columns])})"


def _cells(cells: Any, show: Show) -> str:
    """The type, the nulls, the range and the first values."""
    numpy = sys.modules["numpy"]
    is_plain, kind = type(cells) is numpy.ndarray, cells.dtype.kind
    parts = [str(cells.dtype)]
    if 0 < cells.size <= MAX_SCANNED_CELLS:
        known = cells
        if not is_plain or kind in "fcmMO":
            nulls = _nulls(cells) if is_plain else numpy.asarray(cells.isna())
            known = cells[~nulls]
            parts.append(f"{nulls.sum()} null")
        if kind in "iuf" and known.size:
            parts.append(f"{known.min()} to {known.max()}")
    first = (cells.flat[:FIRST_VALUES] if is_plain else cells[:FIRST_VALUES]).tolist()
    listed = [*map(show, first), *(["…"] if cells.size > len(first) else [])]
    return ", ".join([*parts, f"[{', '.join(listed)}]"])


def _nulls(array: Any) -> Any:
    numpy = sys.modules["numpy"]
    if array.dtype.kind != "O":
        return numpy.isnan(array)
    nulls = [one is None or (type(one) is float and one != one) for one in array.flat]
    return numpy.array(nulls, bool).reshape(array.shape)


# By the full name of a type or of one of its bases.
FORMS: dict[str, Callable[[Any, Show], str]] = {
    "_asyncio.Future": _future,
    "_asyncio.Task": _task,
    "_thread.lock": lambda value, show: "<lock held>" if value.locked() else "<lock free>",
    "asyncio.events.AbstractEventLoop": lambda value, show: f"<{type(value).__name__}>",
    "django.db.models.manager.BaseManager": _manager,
    "django.db.models.query.QuerySet": _query_set,
    "django.db.models.query.RawQuerySet": _query_set,
    "enum.Enum": _member,
    "numpy.ndarray": _array,
    "pandas.DataFrame": _table,
    "pandas.Series": _series,
    "pandas.core.frame.DataFrame": _table,
    "pandas.core.series.Series": _series,
    "sqlalchemy.engine.row.Row": lambda value, show: f"Row{show(value._data)}",
    "sqlalchemy.sql.base.Executable": _statement,
    "unittest.case.TestCase": _test_case,
    "unittest.mock.NonCallableMock": _mock,
}
