"""In a scratch copy of a project, makes an editable install lead to the copy's code."""

from __future__ import annotations

import os
import sys


def relocate(folders: str) -> None:
    """`folders` are the original and the copy, joined as in `PATH`."""
    original, _, copy = folders.partition(os.pathsep)
    prefixes = tuple(os.path.realpath(one) + os.sep for one in (sys.prefix, sys.base_prefix))

    def moved(path: str) -> str:
        real = os.path.realpath(path) + os.sep
        is_original = real.startswith(original + os.sep) and not real.startswith(copy + os.sep)
        if not (path and is_original) or real.startswith(prefixes):
            return path
        return copy + real[len(original) : -1]

    sys.path[:] = map(moved, sys.path)
    # setuptools maps packages in a module of its own, and `editables` in a finder.
    for name, module in list(sys.modules.items()):
        if name.startswith("__editable__"):
            mapping, namespaces = (vars(module).get(one, {}) for one in ("MAPPING", "NAMESPACES"))
            mapping.update({package: moved(path) for package, path in mapping.items()})
            for paths in namespaces.values():
                paths[:] = map(moved, paths)
    for finder in sys.meta_path:
        mapping = getattr(finder, "_redirections", {})
        mapping.update({package: moved(path) for package, path in mapping.items()})
