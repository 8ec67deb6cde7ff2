"""Has pydevd show and list every value through `casebook_values`.

pydevd itself asks values for their `__class__`, which makes a lazy proxy do its work.
"""

from __future__ import annotations

from typing import Any

import casebook_values as values


class Resolver:
    """Lists the contents of everything but numbers and text."""

    def get_contents_debug_adapter_protocol(
        self, value: object, fmt: object = None
    ) -> list[tuple[str, object, None]]:
        entries, total = values.children(value)
        return [(name, item, None) for name, item in [*entries, ("len()", total)]]


def install() -> None:
    from _pydevd_bundle import (
        pydevd_comm,
        pydevd_suspended_frames,
        pydevd_utils,
        pydevd_vars,
        pydevd_xml,
    )

    def resolve(value: object) -> tuple[type, str, Resolver | None]:
        kind = type(value)
        return kind, kind.__name__, Resolver() if values.is_composite(kind) else None

    def describe(variable: Any, fmt: object = None, context: object = None, **_: object) -> Any:
        value = variable.value
        if type(value) is pydevd_xml.ExceptionOnEvaluate:
            value = value.result
        is_composite = values.is_composite(type(value))
        return {
            "name": f"(return) {variable.name}" if variable._is_return_value else variable.name,
            "value": values.full_text(value) if context == "watch" else values.preview(value),
            "type": type(value.container if type(value) is values.Page else value).__name__,
            "variablesReference": variable.get_variable_reference() if is_composite else 0,
        }

    # A second attach comes here again.
    real_evaluate = vars(pydevd_vars).setdefault("casebook_original", pydevd_vars.eval_in_context)

    def evaluate(*arguments: Any, **named: Any) -> object:
        value = real_evaluate(*arguments, **named)
        is_proxy = any("__class__" in vars(base) for base in type(value).__mro__[:-1])
        return values.Page(value, 0) if is_proxy else value

    pydevd_vars.eval_in_context = evaluate
    pydevd_suspended_frames._AbstractVariable.get_var_data = describe
    pydevd_suspended_frames.get_type = resolve
    pydevd_suspended_frames.get_var_scope = lambda *arguments: None
    for module in (pydevd_comm, pydevd_suspended_frames, pydevd_utils, pydevd_vars):
        module.isinstance = lambda value, kinds: issubclass(type(value), kinds)
