"""Makes a module the public home of what it imports."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from types import FunctionType, ModuleType
from typing import Any

from nd4py._core.arrays.lib import make_immortal
from nd4py._core.lazy_imports import import_module


def _adopt(home: str, name: str, value: Any) -> None:
    if isinstance(value, FunctionType):
        make_immortal(value)
    is_own = getattr(value, "__name__", None) == name  # not an alias
    if is_own and "._" in value.__module__:
        with contextlib.suppress(TypeError):  # an extension type has its name already
            value.__module__ = home


def publish(
    namespace: dict[str, Any],
    *modules: str,
    deferred: Mapping[str, str] | None = None,
    omitted: Mapping[str, str] | None = None,
) -> list[str]:
    """Return a module's `__all__`: its names without an underscore, and the given submodules.

    A submodule that it has not imported is loaded on first use. So are the names in `deferred`, which lists
    them by their module's relative path. `omitted` says why a name of NumPy is absent.

    Functions and classes take the module's name, so that a pickle names no private path. A deferred class
    that has instances sets `__module__` itself, since a program can get one without using the name.
    """
    home = namespace["__name__"]
    # Python counts a reference at each look-up if there is a `__getattr__`.
    make_immortal(namespace)
    sources = {name: path for path, names in (deferred or {}).items() for name in names.split()}

    def load(name: str) -> Any:
        if name in sources:
            value = getattr(import_module(f"{home}.{sources[name]}"), name)
            _adopt(home, name, value)
            return namespace.setdefault(name, value)
        if name in modules:
            return import_module(f"{home}.{name}")
        if omitted and name in omitted:
            # With a name but no object, Python adds no guess at a misspelling.
            raise AttributeError(
                f"{home} leaves out {name!r} on purpose: {omitted[name]}", name=name
            )
        raise AttributeError(f"module {home!r} has no attribute {name!r}")

    if modules or sources or omitted:
        namespace.update(__getattr__=load, __dir__=lambda: sorted({*namespace, *modules, *sources}))
    names = [*modules, *(name for name in sources if not name.startswith("_"))]
    for name, value in namespace.items():
        if not (name.startswith("_") or isinstance(value, ModuleType)):
            names.append(name)
            _adopt(home, name, value)
    return sorted(names)
