"""Converts the arguments that the compiled entry does not know."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

from nd4py._backend.layouts import ARRAY, NUMBER, OBJECT, SOURCE
from nd4py._core.arrays.lib import KeyCounter, asarray, may_share_memory
from nd4py._core.dtypes import CODES
from nd4py._core.errors import DataTypeError
from nd4py._core.lazy_imports import import_module
from nd4py._core.scripts.lib import note_numpy_type
from nd4py._core.traces.lib import TracerBase
from nd4py._prims.reshape import broadcast_to
from nd4py._script.semantics.constants import convert_enum


def is_generator(value: Any) -> bool:
    """Return whether random numbers can be drawn from this: a generator, or a module with a global one."""
    ours, theirs = sys.modules.get("nd4py.random"), sys.modules.get("numpy.random")
    return any(
        module and (value is module or isinstance(value, module.Generator | module.RandomState))
        for module in (ours, theirs)
    )


def _convert_generator(value: Any) -> tuple[Any, Callable[[], None] | None]:
    """Return our generator for a source and, for one of NumPy's, what takes a key from it before a run."""
    random = import_module("nd4py.random")
    if value is random:
        return import_module("nd4py.random._global")._STATE, None
    if hasattr(value, "_keys"):
        return value, None
    generator = random.RandomState(0) if hasattr(value, "rand") else random.Generator(0)

    def take_key() -> None:
        generator._keys.copy_from(KeyCounter(memoryview(value.bytes(24)).cast("Q"), 0))

    def seed(*args: Any) -> None:
        value.seed(*args)
        take_key()

    generator._seed_source = seed
    return generator, take_key


def _convert_numpy(value: Any, numpy: Any) -> tuple[int, Any, Any]:
    if isinstance(value, numpy.ndarray) and type(value) not in (numpy.ndarray, numpy.memmap):
        raise DataTypeError(
            f"script: needs plain arrays, got a {type(value).__name__}; use numpy.asarray"
        )
    array = asarray(value)
    if isinstance(value, numpy.generic):
        if array.dtype.value != "bfloat16":
            note_numpy_type(value.dtype, CODES[array.dtype])
        return NUMBER, array[()] if array.dtype.value == "bfloat16" else value, None
    is_shared = not array.size or may_share_memory(array, asarray(value))
    if not is_shared:  # it has another byte order or alignment, and a write would be lost
        array.flags.writeable = False
    elif value.dtype.kind != "V" and value.dtype.isnative:
        note_numpy_type(value.dtype, CODES[array.dtype])
    return ARRAY, array, is_shared


def convert_argument(value: Any) -> tuple[int, Any, Any]:
    """Return the kind of a value, what stands for it, and a detail that _core/scripts/packing.pxi describes."""
    numpy = sys.modules.get("numpy")
    if numpy and isinstance(value, numpy.ndarray | numpy.generic) and not isinstance(value, str):
        return _convert_numpy(value, numpy)
    if is_generator(value):
        generator, prepare = _convert_generator(value)
        return SOURCE, generator, (hasattr(generator, "rand"), prepare)
    value = convert_enum(value)
    if type(value) in (int, float):
        return NUMBER, value, None
    is_text = type(value) is str or (numpy and type(value) is numpy.str_)
    return OBJECT, sys.intern(str(value)) if is_text else value, None


def make_sample(x: Any) -> Any:
    """Return a value that is compiled for as `x` is, with row-major arrays in place of all."""
    if isinstance(x, tuple):
        return tuple.__new__(type(x), map(make_sample, x))
    if not isinstance(x, TracerBase):
        return x
    if x._scalar:
        return x.dtype(0).item() if x._weak else x.dtype(0)
    sample = asarray(broadcast_to(x.dtype(0), (1,) * x.ndim), copy=True)
    sample.flags.writeable = not x._read_only
    return sample
