"""Machine code on disk. A file is named for all that went into it, so it is never stale."""

from __future__ import annotations

import contextlib
import hashlib
import os
from collections.abc import Callable
from pathlib import Path

from nd4py._core.lazy_imports import import_module

_MOST_FILES = 4096


def _find_folder() -> Path:
    return (
        Path(
            os.environ.get("ND4PY_CACHE_DIR")
            or import_module("platformdirs").user_cache_dir("nd4py")
        )
        / "scripts"
    )


def _compute_checksum(name: str, code: bytes) -> bytes:
    return hashlib.sha256(name.encode() + code).digest()


def _store(path: Path, code: bytes) -> None:
    """Processes that race write the same bytes, and a reader that sees only some finds the checksum wrong."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    path.write_bytes(_compute_checksum(path.name, code) + code)
    files = list(path.parent.glob("*.code"))
    if len(files) > _MOST_FILES:
        for old in sorted(files, key=os.path.getmtime)[: _MOST_FILES // 4]:
            old.unlink()


def load_or_make(key: str, make: Callable[[], bytes]) -> bytes:
    """Return the code that is stored under a key, or else make it. A damaged or unwritable cache costs only time."""
    path = _find_folder() / f"{hashlib.sha256(key.encode()).hexdigest()}.code"
    with contextlib.suppress(OSError):
        stored = path.read_bytes()
        if stored[:32] == _compute_checksum(path.name, stored[32:]):
            return stored[32:]
    code = make()
    with contextlib.suppress(OSError):
        _store(path, code)
    return code
