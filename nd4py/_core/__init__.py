"""The engine. Importing it installs the loops of the best instruction set."""

try:
    from nd4py._core import cpu
except ImportError as error:
    if error.name is None or not error.name.startswith("nd4py._core"):
        raise
    raise ImportError(
        "nd4py's extension modules are not built for this Python. In the checkout, run "
        "`make build` and use .venv/bin/python, or run `pip install .` and import from elsewhere."
    ) from error

__all__ = ["cpu"]
