"""Registers nd4py with other libraries, whichever is imported first, without importing them.

Neither Dask's `register_chunk_type` nor `threadpoolctl.register` has an entry point or a lazy form, and
importing both beforehand would take several times as long as importing nd4py.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

_HOOKS: dict[str, Callable[[], None]] = {}


class _Loader:
    """Loads a module as its own loader would, and then runs its hook."""

    def __init__(self, loader: Any) -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        _run_hook(module.__name__)


class _Finder:
    """Finds nothing itself."""

    def find_spec(self, name: str, path: Any, target: Any = None) -> Any:
        if name not in _HOOKS:
            return None
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        specs = (x.find_spec(name, path, target) for x in later if hasattr(x, "find_spec"))
        spec: Any = next(filter(None, specs), None)
        if spec is not None and spec.loader is not None:
            spec.loader = _Loader(spec.loader)
        return spec


def _run_hook(name: str) -> None:
    try:
        _HOOKS[name]()
    except (
        ImportError,
        AttributeError,
    ):  # a library that is too old for us must still work by itself
        return


def after_import(name: str, hook: Callable[[], None]) -> None:
    """Call `hook` once the module has been imported, which may be now."""
    _HOOKS[name] = hook
    if sys.modules.get(name) is not None:
        _run_hook(name)


sys.meta_path.insert(0, _Finder())
