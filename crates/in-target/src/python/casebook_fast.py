"""Runs a program under casebook's own tracer.

Usage: casebook_fast.py PORT (program PATH | module NAME | test PATH NAME) [ARGUMENT...]

This file is compiled at every start, so all that it does is import the rest, which is cached.
"""

import os
import sys

if __name__ == "__main__":
    loaded, path, writes_none = set(sys.modules), sys.path[:], sys.dont_write_bytecode
    # The standard library comes before `PYTHONPATH`, where a project's `types.py` may be.
    sys.path[:0] = [os.path.dirname(__file__), os.path.dirname(os.__file__)]
    sys.dont_write_bytecode = False

    import casebook_launch

    if sys.argv[2] == "test":
        import casebook_tests  # noqa: F401

    sys.path[:], sys.dont_write_bytecode = path, writes_none
    casebook_launch.main(loaded)
