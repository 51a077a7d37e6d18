# The thread pool. Each thread starts on a share of its own, which stays in its cache from one op
# to the next, and then helps with the others. Workers spin briefly, then sleep.

from posix.signal cimport sigfillset, sigset_t
from posix.time cimport CLOCK_MONOTONIC, clock_gettime, timespec

cdef extern from "platform.h" nogil:
    void pause "nd_pause"()
    bint has_avx2 "nd_has_avx2"()
    bint has_avx512 "nd_has_avx512"()

cdef extern from "<pthread.h>" nogil:
    ctypedef struct pthread_t:
        pass
    ctypedef struct pthread_mutex_t:
        pass
    ctypedef struct pthread_cond_t:
        pass
    ctypedef void (*Hook)() noexcept nogil
    enum: SIG_SETMASK
    int pthread_create(pthread_t*, void*, void* (*)(void*) noexcept nogil, void*)
    int pthread_detach(pthread_t)
    int pthread_sigmask(int, const sigset_t*, sigset_t*)
    int pthread_atfork(Hook, Hook, Hook)
    int pthread_mutex_init(pthread_mutex_t*, void*)
    int pthread_mutex_lock(pthread_mutex_t*)
    int pthread_mutex_unlock(pthread_mutex_t*)
    int pthread_cond_init(pthread_cond_t*, void*)
    int pthread_cond_wait(pthread_cond_t*, pthread_mutex_t*)
    int pthread_cond_broadcast(pthread_cond_t*)

cdef extern from * nogil:
    """
    static _Thread_local int nd_serves;
    __attribute__((visibility("default"))) const int nd4py_thread_pool = 1;  /* threadpoolctl looks for it */
    """
    bint serves "nd_serves"

cdef enum:
    SPIN_NANOSECONDS = 200_000
    STACK_SCRATCH = 32768
    CHUNKS_PER_THREAD = 8

cdef struct WorkRange:
    Size next
    Size end
    char padding[112]  # keeps each share on cache lines of its own

cdef struct Pool:
    Size wanted
    Size started
    Size busy
    Size sleepers
    pthread_mutex_t mutex
    pthread_cond_t wake
    char padding[128]
    Size epoch  # odd while a job is open
    Size helping
    Task task
    void* job
    Size threads
    Size grain
    Size chunk
    char* scratch
    Size scratch_size
    char apart_too[128]
    WorkRange shares[MAX_THREADS]

cdef Pool pool


cdef void reset_pool() noexcept nogil:
    pool.started = pool.busy = pool.sleepers = pool.epoch = pool.helping = 0
    pthread_mutex_init(&pool.mutex, NULL)
    pthread_cond_init(&pool.wake, NULL)


cdef void enter_child() noexcept nogil:
    unlock_cache()
    reset_pool()  # threads do not survive a fork


cdef void work(Size thread) noexcept nogil:
    cdef WorkRange* share
    cdef Size turn, first, size
    cdef char* scratch = pool.scratch + thread * pool.scratch_size
    for turn in range(pool.threads):
        share = &pool.shares[(thread + turn) % pool.threads]
        while atomic_load(&share.next) < share.end:
            # The last chunks are smaller, so that all threads end together.
            size = max(pool.grain, min(pool.chunk, (share.end - atomic_load(&share.next)) // 3))
            first = atomic_add(&share.next, size)
            if first < share.end:
                pool.task(pool.job, first, min(first + size, share.end), scratch)


cdef int64 read_clock() noexcept nogil:
    cdef timespec now
    clock_gettime(CLOCK_MONOTONIC, &now)
    return now.tv_sec * 1_000_000_000 + now.tv_nsec


cdef Size next_epoch(Size seen, bint spin) noexcept nogil:
    cdef int64 deadline = read_clock() + SPIN_NANOSECONDS
    cdef Size epoch
    while spin and read_clock() < deadline:
        for _ in range(64):
            epoch = atomic_load(&pool.epoch)
            if epoch != seen:
                return epoch
            pause()
    pthread_mutex_lock(&pool.mutex)
    atomic_add(&pool.sleepers, 1)
    while atomic_load(&pool.epoch) == seen:
        pthread_cond_wait(&pool.wake, &pool.mutex)
    atomic_add(&pool.sleepers, -1)
    pthread_mutex_unlock(&pool.mutex)
    return atomic_load(&pool.epoch)


cdef void* serve(void* number) noexcept nogil:
    global serves
    cdef Size thread = <Size>number, seen = 0
    serves = True
    while True:
        seen = next_epoch(seen, thread < thread_count())
        if seen % 2:
            atomic_add(&pool.helping, 1)
            # The caller closes a job before it waits for helpers, so an open job stays valid.
            if atomic_load(&pool.epoch) == seen and thread < pool.threads:
                work(thread)
            atomic_add(&pool.helping, -1)


cdef void start_workers(Size count) noexcept nogil:
    cdef pthread_t worker
    cdef sigset_t everything, before
    sigfillset(&everything)
    pthread_sigmask(SIG_SETMASK, &everything, &before)  # signals are for Python's threads
    while pool.started < count:
        if pthread_create(&worker, NULL, serve, <void*>(pool.started + 1)):
            break  # the threads that exist take over the shares of the rest
        pthread_detach(worker)
        pool.started += 1
    pthread_sigmask(SIG_SETMASK, &before, NULL)


cdef void run_on_pool(Size count, Size threads, Waiting waiting) noexcept nogil:
    cdef Size thread, spins = 0
    if pool.started < threads - 1:
        start_workers(threads - 1)
    pool.threads = threads
    for thread in range(threads):
        pool.shares[thread].next = count // threads * thread + min(thread, count % threads)
        pool.shares[thread].end = pool.shares[thread].next + count // threads + (thread < count % threads)
    atomic_add(&pool.epoch, 1)
    if atomic_load(&pool.sleepers):
        pthread_mutex_lock(&pool.mutex)
        pthread_cond_broadcast(&pool.wake)
        pthread_mutex_unlock(&pool.mutex)
    work(0)
    atomic_add(&pool.epoch, 1)
    while atomic_load(&pool.helping):
        spins += 1
        if spins < 4096:
            pause()
            continue
        if waiting:
            waiting(pool.job)
        sched_yield()


cdef bint is_worker() noexcept nogil:
    return serves


cdef Size thread_count() noexcept nogil:
    return atomic_load(&pool.wanted)


cdef int parallel_for(
    Call* call, Task task, void* job, Size count, Size work, Size scratch, Waiting waiting=NULL
) noexcept nogil:
    """Run `task` over ranges that cover `count` items of about `work` cheap operations each.

    Each thread gets `scratch` bytes. Results must not depend on where the ranges are cut.
    The caller runs `waiting` again and again while only other threads still have work.
    """
    cdef char nearby[STACK_SCRATCH + 64]
    cdef char* memory = NULL
    cdef Size grain = 1, threads = 1
    if count <= 0:
        return 0
    if <double>count * work >= 2 * TASK_WORK:
        grain = ceil_divide(TASK_WORK, work)
        threads = max(1, min(thread_count(), count // grain))
    if threads > 1 and not try_lock(&pool.busy):
        threads = 1  # the pool is another caller's, or this is a nested call
    scratch = (scratch + 127) & ~127
    if scratch > (STACK_SCRATCH if threads == 1 else 0):
        memory = allocate(scratch * threads)
        if not memory:
            if threads > 1:
                unlock(&pool.busy)
            return fail(call, MEMORY_ERROR, "cannot allocate %d bytes to work in", scratch * threads)
    if threads == 1:
        task(job, 0, count, memory if memory else <char*>((<size_t>nearby + 63) & ~<size_t>63))
    else:
        pool.task, pool.job, pool.scratch, pool.scratch_size = task, job, memory, scratch
        pool.grain, pool.chunk = grain, count // (threads * CHUNKS_PER_THREAD)
        run_on_pool(count, threads, waiting)
        unlock(&pool.busy)
    release(memory)
    return 0


def set_thread_count(count: int) -> None:
    atomic_store(&pool.wanted, min(count, MAX_THREADS))


def get_thread_count() -> int:
    return thread_count()


def supported_instruction_sets() -> list[str]:
    return ["baseline"] + ["avx2"] * has_avx2() + ["avx512"] * has_avx512()


pool.wanted = 1
reset_pool()
pthread_atfork(lock_cache, unlock_cache, enter_child)
