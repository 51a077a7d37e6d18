# Lets Python's signal handlers run between the steps of a plan, so that Ctrl-C stops it.

from cpython.exc cimport PyErr_CheckSignals

cdef enum:
    STEP_WORK = 32  # what any step costs, in elements
    CLOCK_WORK = 4096  # elements between looks at the clock
    SIGNAL_NANOSECONDS = 100_000_000

cdef struct Watch:
    Size budget
    int64 deadline  # 0 until the first look
    bint listens  # not for a caller from C, on whose thread taking the GIL could deadlock


cdef int run_handlers(Call* call) noexcept with gil:
    try:
        PyErr_CheckSignals()
    except BaseException as error:
        return fail_with(call, error)
    return 0


cdef int look(Watch* watch, Call* call) noexcept nogil:
    watch.budget = CLOCK_WORK
    if not watch.listens:
        return 0
    cdef int64 now = nanoseconds()
    if now < watch.deadline:
        return 0
    cdef bint due = watch.deadline != 0
    watch.deadline = now + SIGNAL_NANOSECONDS
    return run_handlers(call) if due else 0


cdef inline int spend(Watch* watch, Size work, Call* call) noexcept nogil:
    watch.budget -= work
    return look(watch, call) if watch.budget < 0 else 0
