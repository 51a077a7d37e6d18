"""Finding or starting a cluster."""

from __future__ import annotations

from typing import Any

from nd4py._core.cpu import get_num_threads
from nd4py._core.lazy_imports import import_extra, import_lock
from nd4py._samediff.samediff import SameDiff

_MOST_WORKERS = 4
_started: list[Any] = []  # Dask holds its default client only weakly


def start_local_client(workers: int, **options: Any) -> Any:
    """Start processes that share this one's cores. Each runs one task at a time, on a pool of its own."""
    with import_lock:
        from distributed import Client

    # Not by the environment: a worker imports the user's script, and so nd4py, before Dask sets that.
    share = f"import nd4py\nnd4py.set_num_threads({max(1, get_num_threads() // workers)})"
    return Client(
        n_workers=workers,
        threads_per_worker=1,
        preload=[share],
        host="127.0.0.1",
        # Dask serves health checks even without a dashboard, by default on every interface.
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
        **options,
    )


def get_client(caller: str, client: Any) -> Any:
    """Return the given client, or else Dask's default one, or else that of a new local cluster."""
    import_extra(caller, "dask.array", "distributed")
    distributed = import_extra(caller, "distributed", "distributed")
    if client is None:
        try:
            return distributed.get_client()
        except ValueError:
            _started[:] = [start_local_client(min(get_num_threads(), _MOST_WORKERS))]
            return _started[0]
    if not isinstance(client, distributed.Client):
        raise TypeError(f"{caller}: client must be a distributed.Client or None, got {client!r}")
    return client


def get_graph_client(caller: str, sd: Any, client: Any) -> Any:
    """As `get_client`, but no cluster starts for what is no graph."""
    if not isinstance(sd, SameDiff):
        raise TypeError(f"{caller}: sd must be a SameDiff graph, got {type(sd).__name__}")
    return get_client(caller, client)
