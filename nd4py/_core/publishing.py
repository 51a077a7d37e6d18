"""Makes a module the public home of what it imports."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from types import ModuleType
from typing import Any

from nd4py._core.lazy_imports import import_module


def publish(
    namespace: dict[str, Any], *modules: str, omitted: Mapping[str, str] | None = None
) -> list[str]:
    """Return a module's `__all__`: its names without an underscore, and the given submodules.

    A submodule that it has not imported is loaded on first use. `omitted` says why a name of NumPy is absent.

    Functions and classes take the module's name, so that a pickle names no private path.
    """

    def load(name: str) -> ModuleType:
        if omitted and name in omitted:
            raise AttributeError(
                f"{namespace['__name__']} leaves out {name!r} on purpose: {omitted[name]}"
            )
        if name not in modules:
            raise AttributeError(f"module {namespace['__name__']!r} has no attribute {name!r}")
        return import_module(f"{namespace['__name__']}.{name}")  # type: ignore[no-any-return]

    if modules or omitted:
        namespace.update(__getattr__=load, __dir__=lambda: sorted({*namespace, *modules}))
    names = list(modules)
    for name, value in namespace.items():
        if name.startswith("_") or isinstance(value, ModuleType):
            continue
        names.append(name)
        is_own = getattr(value, "__name__", None) == name  # not an alias
        if is_own and "._" in value.__module__:
            with contextlib.suppress(TypeError):  # an extension type has its name already
                value.__module__ = namespace["__name__"]
    return sorted(names)
