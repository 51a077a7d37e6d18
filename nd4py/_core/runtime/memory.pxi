# Buffers. Fresh pages cost more than most kernels, so freed buffers wait in a bounded cache.

from libc.stdlib cimport free
from posix.mman cimport MAP_ANON, MAP_FAILED, MAP_PRIVATE, PROT_READ, PROT_WRITE, mmap, munmap
from posix.stdlib cimport posix_memalign

from nd4py._core.free_threading cimport FREE_THREADED, add_shared, load_shared
from nd4py._core.scalars cimport leading_zeros

cdef extern from "platform.h" nogil:
    bint try_lock "nd_try_lock"(Size* lock)
    void unlock "nd_unlock"(Size* lock)
    void prefer_huge_pages "nd_prefer_huge_pages"(void* start, size_t size)
    void trim_heap "nd_trim_heap"()
    const bint CACHES_BUFFERS "ND_CACHES_BUFFERS"

cdef extern from "<sched.h>" nogil:
    int sched_yield()

cdef extern from * nogil:
    """
    static _Thread_local Py_ssize_t nd_thread_number;
    """
    Size thread_number "nd_thread_number"

cdef enum:
    SMALL = 1024  # up to here sizes are whole cache lines, and what no thread cache holds goes back to malloc
    HUGE_PAGE = 1 << 21
    CLASSES = 64 * 8  # eight sizes per power of two
    CACHE_LIMIT = 480 << 20
    THREAD_CACHE_LIMIT = 1 << 20  # bytes in each thread cache
    SHELF_CLASSES = 15 * 8  # those up to a quarter of that

cdef struct Cache:
    Size lock
    Size held
    Size clock
    Block* blocks[CLASSES]
    Size last_use[CLASSES]

cdef struct ThreadCache:  # a few threads' own cache. Nobody waits for its lock.
    Size lock
    Size held
    Block* blocks[SHELF_CLASSES]
    char padding[128]

cdef Cache cache
cdef ThreadCache thread_caches[THREAD_CACHES]
cdef Size threads_seen


cdef int get_cache_index() noexcept nogil:
    global thread_number
    if not thread_number:
        thread_number = atomic_add(&threads_seen, 1) + 1
    return thread_number % THREAD_CACHES


cdef inline Block* take_from_shelf(int index) noexcept nogil:
    cdef ThreadCache* local = &thread_caches[get_cache_index()]
    cdef Block* block = NULL
    if try_lock(&local.lock):
        block = local.blocks[index]
        if block:
            local.blocks[index] = block.next
            local.held -= block.capacity
        unlock(&local.lock)
    return block


cdef void clear_thread_cache(ThreadCache* local) noexcept nogil:
    cdef Block* block
    cdef int index
    for index in range(SHELF_CLASSES):
        while local.blocks[index]:
            block, local.blocks[index] = local.blocks[index], local.blocks[index].next
            put_in_cache(block, index)
    local.held = 0


cdef inline bint put_on_shelf(Block* block, int index) noexcept nogil:
    cdef ThreadCache* local = &thread_caches[get_cache_index()]
    if not try_lock(&local.lock):
        return False
    if local.held + block.capacity > THREAD_CACHE_LIMIT:  # start afresh, or sizes long unused would fill it
        clear_thread_cache(local)
    block.next, local.blocks[index] = local.blocks[index], block
    local.held += block.capacity
    unlock(&local.lock)
    return True


cdef void lock_cache() noexcept nogil:
    while not try_lock(&cache.lock):
        sched_yield()


cdef void unlock_cache() noexcept nogil:
    unlock(&cache.lock)


cdef inline int find_size_class(Size size, Size* capacity) noexcept nogil:
    cdef int shift = 60 - leading_zeros(size - 1)
    cdef Size eighths = (size - 1) >> shift
    capacity[0] = (eighths + 1) << shift
    return shift * 8 + eighths - 8


cdef Block* make_block(Size capacity) noexcept nogil:
    cdef void* memory = NULL
    if capacity < HUGE_PAGE or not CACHES_BUFFERS:
        return <Block*>memory if posix_memalign(&memory, BLOCK_HEADER, capacity + BLOCK_HEADER) == 0 else NULL
    # The data starts on a huge page; the header ends the page before it.
    memory = mmap(NULL, capacity + HUGE_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0)
    if memory == MAP_FAILED:
        return NULL
    cdef char* data = <char*>((<size_t>memory + HUGE_PAGE) & ~<size_t>(HUGE_PAGE - 1))
    prefer_huge_pages(data, capacity)
    block_of(data).mapping = memory
    return block_of(data)


cdef void free_block(Block* block) noexcept nogil:
    if block.capacity < HUGE_PAGE or not CACHES_BUFFERS:
        free(block)
    else:
        munmap(block.mapping, block.capacity + HUGE_PAGE)


cdef void trim_cache(Size limit) noexcept nogil:
    """Free cached buffers, of the sizes unused for longest first, until `limit` bytes remain."""
    cdef Block* block
    cdef int index, oldest
    lock_cache()
    while cache.held > limit:
        oldest = -1
        for index in range(CLASSES):
            if cache.blocks[index] and (oldest < 0 or cache.last_use[index] < cache.last_use[oldest]):
                oldest = index
        while cache.blocks[oldest] and cache.held > limit:
            block = cache.blocks[oldest]
            cache.blocks[oldest] = block.next
            cache.held -= block.capacity
            free_block(block)
    unlock_cache()


cdef inline void free_outgrown(int index) noexcept nogil:
    """Before a new buffer is made, free one of each size just below, which growing arrays leave behind."""
    cdef Block* block
    cdef int smaller
    for smaller in range(index - 2, index):
        block = cache.blocks[smaller]
        if block:
            cache.blocks[smaller] = block.next
            cache.held -= block.capacity
            free_block(block)


cdef char* allocate(Size size) noexcept nogil:
    """Uninitialised memory with one reference, or NULL."""
    cdef Block* block
    cdef Size capacity
    if size > (<Size>1) << 60:
        return NULL
    cdef int index = find_size_class(max(size + BLOCK_HEADER - 1, BLOCK_HEADER) & -BLOCK_HEADER, &capacity)
    capacity = capacity if CACHES_BUFFERS else size
    block = take_from_shelf(index) if index < SHELF_CLASSES else NULL
    if not block and capacity > SMALL:
        lock_cache()
        block = cache.blocks[index]
        if block:
            cache.blocks[index] = block.next
            cache.held -= capacity
        else:
            free_outgrown(index)
        unlock_cache()
    if not block:
        block = make_block(capacity)
    if not block:
        trim_cache(0)
        block = make_block(capacity)
    if not block:
        return NULL
    block.references, block.capacity = 1, capacity
    return <char*>block + BLOCK_HEADER


cdef void release(char* memory) noexcept nogil:
    """Drop a reference. Results of a script may share a buffer, and without a GIL they may die in two threads."""
    if not memory:
        return
    cdef Block* block = block_of(memory)
    if not (FREE_THREADED and load_shared(&block.references) == 1) and add_shared(&block.references, -1):
        return
    cdef Size capacity = block.capacity
    if capacity > CACHE_LIMIT or not CACHES_BUFFERS:
        free_block(block)
        return
    cdef int index = find_size_class(capacity, &capacity)
    if index >= SHELF_CLASSES or not put_on_shelf(block, index):
        put_in_cache(block, index)


cdef void put_in_cache(Block* block, int index) noexcept nogil:
    if block.capacity <= SMALL:
        free_block(block)
        return
    lock_cache()
    block.next = cache.blocks[index]
    cache.blocks[index] = block
    cache.held += block.capacity
    cache.clock += 1
    cache.last_use[index] = cache.clock
    cdef bint full = cache.held > CACHE_LIMIT
    unlock_cache()
    if full:
        trim_cache(CACHE_LIMIT)


def release_cached() -> int:
    """Free the buffers that wait for reuse, and give their bytes."""
    cdef Size held
    cdef int index
    with nogil:
        for index in range(THREAD_CACHES):
            if try_lock(&thread_caches[index].lock):
                clear_thread_cache(&thread_caches[index])
                unlock(&thread_caches[index].lock)
        held = atomic_load(&cache.held)
        trim_cache(0)
        trim_heap()
    return held
