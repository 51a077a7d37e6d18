"""Packages that only an extra installs."""

from __future__ import annotations

import importlib
from typing import Any


def import_extra(what: str, module: str, extra: str) -> Any:
    """Return a module that `what` needs, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        package = module.removeprefix("google.").partition(".")[0]
        raise ModuleNotFoundError(
            f"{what}: needs {package}; run: pip install 'nd4py[{extra}]'",
            name=error.name,
        ) from error
