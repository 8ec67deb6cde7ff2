"""Runs a selection of tests with unittest. Arguments: PATH NAME [ARGUMENT...]"""

from __future__ import annotations

import importlib
import os
import re
import sys
from typing import Any


def test_files(path: str) -> list[str]:
    files = [path] if os.path.isfile(path) else []
    for folder, folders, names in os.walk(path):
        is_foreign = "pyvenv.cfg" in names
        folders[:] = [] if is_foreign else sorted(filter(str.isidentifier, folders))
        wanted = (one for one in sorted(names) if re.fullmatch(r"test.*\.py|.*_test\.py", one))
        files += [os.path.join(folder, one) for one in wanted]
    return files


def import_file(file: str) -> Any:
    """Imports a test file as a member of its package, or from a folder that is no package."""
    root, module = os.path.split(os.path.splitext(file)[0])
    while os.path.isfile(os.path.join(root, "__init__.py")):
        root, package = os.path.split(root)
        module = f"{package}.{module}"
    if root in sys.path:
        sys.path.remove(root)
    sys.path.insert(0, root)
    if getattr(sys.modules.get(module), "__file__", file) != file:
        del sys.modules[module]
    return importlib.import_module(module)


def main() -> int:
    reporting = sys.modules["casebook_reporting"]
    selecting = reporting.load("casebook_selection")
    selection, reporter = selecting.Selection(), reporting.reporter
    import traceback
    import unittest

    no_test = (
        f"no test was found by unittest; for pytest's, install it in {sys.executable} "
        "or give `runtime`"
    )
    suite, has_loaded_all = unittest.TestSuite(), True
    for file in test_files(selection.path):
        try:
            module = import_file(file)
        except unittest.SkipTest:
            reporter.finished(os.path.relpath(file), "skipped")
            continue
        except Exception as error:
            if isinstance(error, ModuleNotFoundError) and error.name == "pytest":
                reporter.event("none_ran", no_test)
                return 5
            traceback.print_exc()
            reporter.failed_to_load(os.path.relpath(file), error)
            has_loaded_all = False
            continue
        for test in selecting.cases(unittest.TestLoader().loadTestsFromModule(module)):
            path = test.id().split(".")
            if selection.takes(path, "", "::".join(path[-2:])):
                suite.addTest(test)
    if not selection.has_match:
        if not has_loaded_all:
            return 1
        selection.explain_no_match()
        reporter.event("none_ran", no_test)

    class Loader(unittest.TestLoader):
        def loadTestsFromModule(self, module: Any, *rest: Any, **named: Any) -> Any:
            return suite

    sys.argv[:] = ["python -m unittest", "--quiet", *selection.args]
    program = unittest.main(sys.modules[__name__], testLoader=Loader(), exit=False)
    return 0 if has_loaded_all and program.result.wasSuccessful() else 1


if __name__ == "__main__":
    sys.exit(main())
