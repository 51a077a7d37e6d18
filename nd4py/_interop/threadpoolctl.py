"""Lets `threadpoolctl` see and limit our thread pool."""

from __future__ import annotations

import sys

from nd4py._core.cpu import get_num_threads, set_num_threads
from nd4py._interop.import_hooks import after_import


def _register_controller() -> None:
    threadpoolctl = sys.modules["threadpoolctl"]

    class Controller(threadpoolctl.LibController):  # type: ignore[name-defined, misc]
        user_api = internal_api = "nd4py"
        filename_prefixes, check_symbols = ("lib.",), ("nd4py_thread_pool",)
        get_num_threads = staticmethod(get_num_threads)
        set_num_threads = staticmethod(set_num_threads)

        def get_version(self) -> str | None:
            return getattr(sys.modules["nd4py"], "__version__", None)

    threadpoolctl.register(Controller)


after_import("threadpoolctl", _register_controller)
