"""Lets the interpreter exit while daemon threads call SciPy.

Once Python is finalising, it ends a thread that asks for the GIL by unwinding its stack. The C++ code
in SciPy does not allow that, and aborts the process. So the exit waits for the calls that have begun,
and a thread that begins one later ends at once, by `SystemExit`.
"""

from __future__ import annotations

import atexit
import os
import time
from threading import get_ident


class _ExitGuard:
    """A context manager for code that the interpreter's exit must not interrupt."""

    def __init__(self) -> None:
        self._inside: list[int] = []
        self._exiting_thread: int | None = None

    def __enter__(self) -> None:
        thread = get_ident()
        self._inside.append(thread)  # first, so that either this thread or the exit sees the other
        if self._exiting_thread not in (None, thread):
            self._inside.remove(thread)
            raise SystemExit

    def __exit__(self, *_error: object) -> None:
        self._inside.remove(get_ident())

    def wait(self) -> None:
        """Admit no other thread from now on, and wait for those inside."""
        self._exiting_thread = get_ident()
        while self._inside:
            time.sleep(0.001)

    def forget_other_threads(self) -> None:
        """They do not survive a fork."""
        self._inside[:] = [thread for thread in self._inside if thread == get_ident()]


delay_exit = _ExitGuard()
atexit.register(delay_exit.wait)
os.register_at_fork(after_in_child=delay_exit.forget_other_threads)
