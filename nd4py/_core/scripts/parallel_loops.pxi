# Runs a loop whose iterations are independent if its arrays lie apart; see _backend/ir/dependence.py.
#
# The words are the task, the address of its inputs, the number of iterations, whether the regions are valid,
# whether no check can fail, and the regions. A region is the words of an array. A written one has an axis with a
# place for each iteration, and is followed by the shape and the strides of the array that it is part of.
#
# The first iterations run on this thread and are timed, which tells whether the rest repay other threads. If a
# check may fail, what the caller could see of the later iterations is saved first, and put back after an error.

cdef enum:
    SAMPLE_NANOSECONDS = 2000
    THREAD_NANOSECONDS = 12000  # of work that repays waking the pool
    LONG_NANOSECONDS = 100_000  # of an iteration whose own statements may use the pool better
    INTERCHANGED_GRAIN = 64  # iterations, which then make a vector loop

cdef struct RegionData:
    int64 dtype
    int64 rank
    int64 axis  # -1 unless it is written

cdef struct LoopData:
    int64 count  # of regions
    int64 pair_count  # of those that must lie apart, whose numbers follow the regions
    int64 has_calls
    int64 interchanges
    RegionData regions[MAX_OPERANDS]

cdef struct Team:
    Run* run
    Size site
    Routine task
    int64* inputs
    bint interchanges
    Size first  # the iteration that threads start from
    Size grain
    Size count
    Size end  # the first iteration of the earliest part that has failed
    Size undone  # the iteration after that part
    Size lock

cdef extern from "platform.h" nogil:
    bint try_lock "nd_try_lock"(Size* lock)
    void unlock "nd_unlock"(Size* lock)

cdef extern from "<sched.h>" nogil:
    int sched_yield()


cdef bint runs_backward = False


def run_loops_backward(bint value) -> None:
    """For tests: run each loop's parts from the last to the first, which shows any dependence among them."""
    global runs_backward
    runs_backward = value


cdef inline int run_range(const Team* team, Run* run, Size first, Size last) noexcept nogil:
    cdef int64 words[3]
    words[0], words[1], words[2] = first, last, team.interchanges
    return team.task(run, team.site, team.inputs, words)


cdef void report_failure(Team* team, const Run* run, Size first, Size last) noexcept nogil:
    while not try_lock(&team.lock):
        sched_yield()
    first = -1 if run.failure.error == PYTHON_ERROR else first  # Ctrl-C stops all
    if first < team.end:
        team.run.failure, team.undone = run.failure, last
        atomic_store(&team.end, first)
    unlock(&team.lock)


cdef void run_part(void* job, Size first, Size last, char* _scratch) noexcept nogil:
    cdef Team* team = <Team*>job
    cdef Run run
    cdef bint listens = not is_worker() and team.run.poll.listens
    first, last = team.first + first * team.grain, min(team.first + last * team.grain, team.count)
    run.sites, run.has_gil, run.loop_end, run.loop_start = team.run.sites, False, &team.end, first
    run.poll = team.run.poll if listens else InterruptPoll(CLOCK_WORK, 0, False)
    begin_call(&run.call, NULL, b"script")
    if first < atomic_load(&team.end) and run_range(team, &run, first, last) < 0:
        report_failure(team, &run, first, last)
    if listens:
        team.run.poll = run.poll


cdef void listen_for_signals(void* job) noexcept nogil:
    """Let Ctrl-C stop the other threads, for which this one waits."""
    cdef Team* team = <Team*>job
    cdef Run run
    run.sites, run.has_gil = team.run.sites, False
    begin_call(&run.call, NULL, b"script")
    if atomic_load(&team.end) >= 0 and poll_signals(&team.run.poll, &run.call) < 0:
        keep_error(&run, team.site)
        report_failure(team, &run, team.first, team.count)


cdef bint read_regions(const LoopData* loop, int64* words, Tensor* regions, bint* are_seen) noexcept nogil:
    """False unless they lie apart. `are_seen` gets whether each is written, and Python could read it after an error."""
    cdef const int64* pairs = <const int64*>&loop.regions[loop.count]
    cdef Tensor whole
    cdef Tensor* x
    cdef Size index, rank
    for index in range(loop.count):
        x, rank = &regions[index], loop.regions[index].rank
        x[0] = Tensor(<char*>words[1], <Size*>words + 2, <Size*>words + 2 + rank, rank, loop.regions[index].dtype)
        are_seen[index] = loop.regions[index].axis >= 0 and words[0] & ARGUMENT != 0
        words += 2 + 2 * rank
        if loop.regions[index].axis >= 0:
            whole, words = Tensor(x.data, <Size*>words, <Size*>words + rank, rank, x.dtype), words + 2 * rank
            if may_overlap_itself(&whole):
                return False
    for index in range(loop.pair_count):
        x = &regions[pairs[2 * index]]
        if size_of(x) and size_of(&regions[pairs[2 * index + 1]]) and may_overlap(x, &regions[pairs[2 * index + 1]]):
            return False
    return True


cdef inline void skip_iterations(Tensor* x, int axis, Size count) noexcept nogil:
    x.data += count * x.strides[axis]
    x.shape[axis] -= count


cdef int spread_loop(Team* team, const LoopData* loop, Tensor* regions, const bint* are_saved) noexcept nogil:
    cdef char* copies[MAX_OPERANDS]
    cdef Size strides[MAX_RANK]
    cdef Call call
    cdef Tensor copy
    cdef Size index, parts = ceil_divide(team.count - team.first, team.grain)
    begin_call(&call, NULL, b"script")
    for index in range(loop.count):
        if are_saved[index] and not call.error:
            skip_iterations(&regions[index], loop.regions[index].axis, team.first)
            copy = Tensor(NULL, regions[index].shape, &strides[0], regions[index].rank, regions[index].dtype)
            copies[index] = copy.data = scratch_alloc(&call, plan_output(&call, &copy, &regions[index]), 1)
            if copy.data:
                copy_tensor(&call, &copy, &regions[index])
    if call.error:  # there is no memory for that, and one thread needs none
        end_call(&call)
        return run_range(team, team.run, team.first, team.count)
    team.end, team.lock = team.count, 0
    for index in range(parts if runs_backward else 0, 0, -1):
        run_part(team, index - 1, index, NULL)
    parallel_for(&call, run_part, team, 0 if runs_backward else parts, TASK_WORK, 0, listen_for_signals)
    for index in range(loop.count if 0 <= team.end < team.count else 0):
        if are_saved[index]:
            copy = Tensor(copies[index], regions[index].shape, &strides[0], regions[index].rank, regions[index].dtype)
            plan_output(&call, &copy, &regions[index])
            copy.data += (team.undone - team.first) * copy.strides[loop.regions[index].axis]
            skip_iterations(&regions[index], loop.regions[index].axis, team.undone - team.first)
            copy_tensor(&call, &regions[index], &copy)
    end_call(&call)
    return -1 if team.end < team.count else count_work(team.run, team.site, CLOCK_WORK)


cdef int run_parallel(Run* run, Size site, int64* inputs, int64* _outputs) noexcept nogil:
    cdef const LoopData* loop = <const LoopData*>run.sites[site].inputs
    cdef Tensor regions[MAX_OPERANDS]
    cdef bint are_saved[MAX_OPERANDS]
    cdef Team team
    cdef Size index, last, threads = thread_count()
    cdef double each, saved = 0
    cdef bint is_safe = inputs[4]
    team.run, team.site, team.task, team.inputs = run, site, <Routine>inputs[0], <int64*>inputs[1]
    team.first, team.count = 0, inputs[2]
    release_gil(run)
    cdef bint are_apart = inputs[3] and read_regions(loop, inputs + 5, regions, are_saved)
    team.interchanges = are_apart and is_safe and loop.interchanges
    if not are_apart or run.loop_end or (threads == 1 and not runs_backward):
        return run_range(&team, run, 0, team.count) or count_work(run, site, CLOCK_WORK)
    for index in range(loop.count):
        are_saved[index] = are_saved[index] and not is_safe and run.exchange != NULL
        if are_saved[index]:
            saved += <double>size_of(&regions[index]) * itemsize(regions[index].dtype) / team.count
    if runs_backward:
        team.grain = 2
        return spread_loop(&team, loop, regions, are_saved)
    cdef Size least = INTERCHANGED_GRAIN if team.interchanges else 1
    cdef int64 now, before = read_clock()
    while team.first < team.count:
        last = team.first + min(max(least, 3 * team.first), team.count - team.first)
        if run_range(&team, run, team.first, last) < 0:
            return -1
        now = read_clock()
        each, team.first = <double>(now - before) / last, last
        if now - before < SAMPLE_NANOSECONDS or (each - 0.6 * saved) * (team.count - last) < THREAD_NANOSECONDS:
            continue
        if not (loop.has_calls and each > LONG_NANOSECONDS and team.count - last < 4 * threads):
            team.grain = max(least, <Size>(SAMPLE_NANOSECONDS / each))
            return spread_loop(&team, loop, regions, are_saved)
    return count_work(run, site, CLOCK_WORK)
