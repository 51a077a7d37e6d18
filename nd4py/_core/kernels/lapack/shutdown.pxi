# Lets the interpreter exit while daemon threads call SciPy.
#
# Once Python is finalising, it ends a thread that asks for the GIL by unwinding its stack, at which
# SciPy's C++ code aborts the process. And OpenBLAS waits for ever at exit if a call is under way. So the
# exit waits for the calls that have begun, and a thread that begins one later ends, by `SystemExit`.

import atexit
import os
import threading
import time

cdef extern from "pythread.h" nogil:
    unsigned long PyThread_get_thread_ident()

cdef Size scipy_calls = 0
cdef Size exiting_thread = 0


cdef bint enter_scipy() noexcept nogil:
    """False if the thread must end instead."""
    atomic_add(&scipy_calls, 1)  # first, so that either this thread or the exit sees the other
    cdef Size exiting = atomic_load(&exiting_thread)
    if exiting == 0 or exiting == <Size>PyThread_get_thread_ident():
        return True
    leave_scipy()
    return False


cdef void leave_scipy() noexcept nogil:
    atomic_add(&scipy_calls, -1)


cdef int fail_to_enter(Call* call) noexcept with gil:
    return fail_with(call, SystemExit())


cdef class ExitGuard:
    """A context manager around a call of SciPy from Python."""

    def __enter__(self):
        if not enter_scipy():
            raise SystemExit

    def __exit__(self, kind, error, _traceback):
        leave_scipy()
        # Importing SciPy registers a hook for the exit, which Python refuses once that has begun.
        if kind is RuntimeError and "shutdown" in str(error) and threading.current_thread().daemon:
            raise SystemExit


def _wait_for_scipy():
    atomic_store(&exiting_thread, <Size>PyThread_get_thread_ident())
    while atomic_load(&scipy_calls) > 0:
        time.sleep(0.001)


def _forget_other_threads():
    atomic_store(&scipy_calls, 0)


delay_exit = ExitGuard()
atexit.register(_wait_for_scipy)
os.register_at_fork(after_in_child=_forget_other_threads)
