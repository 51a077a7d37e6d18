# Lets Python's signal handlers run between the steps of a plan, so that Ctrl-C stops it.

from cpython.exc cimport PyErr_CheckSignals

cdef enum:
    STEP_WORK = 32  # what any step costs, in elements
    CLOCK_WORK = 4096  # elements between looks at the clock
    SIGNAL_NANOSECONDS = 100_000_000


cdef int run_handlers(Call* call) noexcept with gil:
    try:
        PyErr_CheckSignals()
    except BaseException as error:
        return fail_with(call, error)
    return 0


cdef int poll_signals(InterruptPoll* poll, Call* call) noexcept nogil:
    poll.budget = CLOCK_WORK
    if not poll.listens:
        return 0
    cdef int64 now = read_clock()
    if now < poll.deadline:
        return 0
    cdef bint due = poll.deadline != 0
    poll.deadline = now + SIGNAL_NANOSECONDS
    return run_handlers(call) if due else 0


cdef inline int tick(InterruptPoll* poll, Size work, Call* call) noexcept nogil:
    poll.budget -= work
    return poll_signals(poll, call) if poll.budget < 0 else 0
