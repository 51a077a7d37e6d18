"""Gathers the rows of the `cases_*.py` files. `test_ops.py` gives every row all its checks.

A file's `ROWS` are ops, under their names in `OP_REGISTRY`. Its `FUNCTIONS` are the plain functions
over ops, under their names below `nd`, such as "flip" or "linalg.norm".
"""

import importlib
from pathlib import Path

from rows import Case, FunctionCase

ROWS, FUNCTIONS = {}, {}
for path in sorted(Path(__file__).parent.glob("cases_*.py")):
    module = importlib.import_module(path.stem)
    ROWS |= getattr(module, "ROWS", {})
    FUNCTIONS |= getattr(module, "FUNCTIONS", {})

OP_CASES = [Case(name, row, call) for name, row in ROWS.items() for call in row.calls]
CASES = OP_CASES + [
    FunctionCase(name, row, call) for name, row in FUNCTIONS.items() for call in row.calls
]
