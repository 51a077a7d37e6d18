"""The engine. Importing it installs the loops of the best instruction set."""

import importlib

try:
    from nd4py._core import cpu

    for _package in ("kernels", "arrays", "plans"):  # an interrupted build leaves only some
        importlib.import_module(f"nd4py._core.{_package}.lib")
except ImportError as error:
    if error.name is None or not error.name.startswith("nd4py._core"):
        raise
    raise ImportError(
        "nd4py's extension modules are not built for this Python. In the checkout, run "
        "`make build` and use .venv/bin/python, or run `pip install .` and import from elsewhere."
    ) from error

__all__ = ["cpu"]
