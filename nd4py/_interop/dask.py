"""Makes `NDArray` known to Dask, whichever of the two is imported first. It never imports Dask itself.

Dask's own hooks for plug-ins run before `dask.array` exists, and would load us into every program that uses Dask.
Sending arrays needs no hook: workers use pickle 5, whose buffers are the arrays' memory.
"""

from __future__ import annotations

import functools
import sys
from typing import Any

from nd4py._core.arrays.lib import NDArray, asarray, bytes_of
from nd4py._core.runtime.lib import release_cached
from nd4py._interop.import_hooks import after_import

_RELIEF = "nd4py-memory"


def _relieve(worker: Any) -> None:
    limit = worker.memory_manager.memory_limit
    if limit and worker.monitor.get_process_memory() > limit / 2:
        release_cached()


def _watch_worker() -> None:
    """To Dask our cache of freed buffers is memory that it cannot spill, for which it would pause a worker for good."""
    if "distributed" not in sys.modules:
        return
    from distributed import get_worker
    from tornado.ioloop import PeriodicCallback

    try:
        worker = get_worker()
    except ValueError:  # this thread is not running a task
        return
    if _RELIEF not in worker.periodic_callbacks:
        callback = PeriodicCallback(functools.partial(_relieve, worker), 100)
        if worker.periodic_callbacks.setdefault(_RELIEF, callback) is callback:
            worker.loop.add_callback(callback.start)


def _measure_memory(x: NDArray) -> int:
    """A broadcast axis takes none. A worker asks this of each result, and so shows that it has our arrays."""
    _watch_worker()
    return x[(..., *(slice(None) if step else slice(1) for step in x.strides))].nbytes


def _register_core() -> None:
    from dask.hashing import hash_buffer_hex
    from dask.sizeof import sizeof
    from dask.tokenize import normalize_token

    def token(x: NDArray) -> tuple[Any, ...]:
        data = memoryview(bytes_of(asarray(x, order="C")))
        return "nd4py", str(x.dtype), x.shape, hash_buffer_hex(data)

    sizeof.register(NDArray, _measure_memory)
    normalize_token.register(NDArray, token)


def _register_chunks() -> None:
    from dask.array import register_chunk_type
    from dask.array.dispatch import percentile_lookup

    def percentile(x: Any, *arguments: Any, **keywords: Any) -> Any:
        return percentile_lookup(x.__array__(), *arguments, **keywords)

    register_chunk_type(NDArray)
    percentile_lookup.register(NDArray, percentile)


after_import("dask", _register_core)
after_import("dask.array", _register_chunks)
