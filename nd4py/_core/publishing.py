"""Makes a module the public home of what it imports."""

from __future__ import annotations

import contextlib
from types import ModuleType
from typing import Any


def publish(namespace: dict[str, Any], *modules: str) -> list[str]:
    """Return a module's `__all__`: its names without an underscore, and the given submodules.

    Functions and classes take the module's name, so that a pickle names no private path. One that
    the top level shares with a namespace is at home in the top level.
    """
    names = list(modules)
    for name, value in namespace.items():
        if name.startswith("_") or isinstance(value, ModuleType):
            continue
        names.append(name)
        is_own = getattr(value, "__name__", None) == name  # not an alias
        if is_own and ("._" in value.__module__ or namespace["__name__"] == "nd4py"):
            with contextlib.suppress(TypeError):  # an extension type has its name already
                value.__module__ = namespace["__name__"]
    return sorted(names)
