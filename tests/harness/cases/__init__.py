"""The table of ops. `test_ops.py` gives every row, an `OpInfo`, all its checks.

A module's `OPS` are ops, under their names in `OP_REGISTRY`. Its `FUNCTIONS` are the plain functions
over ops, under their names below `nd`, such as "flip" or "linalg.norm". Its `CANCELS` are patterns
for the names whose results are sums of terms with both signs: see `assert_close`.
"""

import fnmatch
import importlib
import pkgutil

from opinfo import Case, FunctionCase

OPS, FUNCTIONS, CANCELS = {}, {}, set()
for found in pkgutil.iter_modules(__path__):
    module = importlib.import_module(f"{__name__}.{found.name}")
    OPS |= getattr(module, "OPS", {})
    FUNCTIONS |= getattr(module, "FUNCTIONS", {})
    for pattern in getattr(module, "CANCELS", "").split():
        names = fnmatch.filter(
            [*getattr(module, "OPS", ()), *getattr(module, "FUNCTIONS", ())], pattern
        )
        assert names, pattern
        CANCELS.update(names)


def make_cases(kind, table):
    return [
        kind(name, info, call, name in CANCELS)
        for name, info in table.items()
        for call in info.calls
    ]


OP_CASES = make_cases(Case, OPS)
CASES = OP_CASES + make_cases(FunctionCase, FUNCTIONS)
