"""Imports that wait for their first use, such as those of the packages that an extra installs."""

from __future__ import annotations

import importlib
import os
import threading
from typing import Any

# Each import inside a function holds this, unless it is of the standard library. When two threads import
# modules that need each other, Python avoids a deadlock by giving one of them a module that is only half run.
# Code that runs during an import must not take it, since it holds that module's lock.
import_lock = threading.RLock()
os.register_at_fork(
    before=import_lock.acquire,
    after_in_parent=import_lock.release,
    after_in_child=import_lock._at_fork_reinit,  # type: ignore[attr-defined]
)


def import_module(name: str) -> Any:
    """Return a module, and import it if need be."""
    with import_lock:
        return importlib.import_module(name)


def import_extra(what: str, module: str, extra: str) -> Any:
    """Return a module that `what` needs and only an extra installs, or say how to install it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        package = module.removeprefix("google.").partition(".")[0]
        raise ModuleNotFoundError(
            f"{what}: needs {package}; in a clone of nd4py, run: pip install '.[{extra}]'",
            name=error.name,
        ) from error
