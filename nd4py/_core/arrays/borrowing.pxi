# Copy on write. A *borrower* is a constant array over the memory of a *lender*, until that is about to change.
#
# The borrowers of a lender and their views form a ring with it, so that all can be moved to copies. None of them
# has inline data, so the links take its place. A view follows its borrower in the ring.
#
# Without a GIL, the links change under `ring_lock`, and the move to copies happens while the world is stopped.

cdef enum:
    LEAST_BORROWED = 4096  # bytes; a smaller copy costs no more

cdef struct Link:
    PyObject* before
    PyObject* after

cdef Size ring_lock = 0
cdef Size waiting_writers = 0  # threads in `end_borrowing`, whose callers rely on shapes that they have checked


cdef inline Link* get_link(PyObject* x) noexcept:
    return <Link*>(<NDArray>x).inline_data


cdef void join_ring(PyObject* x, PyObject* before) noexcept:
    """Put x after a borrower or a lender. A lender's first borrower starts the ring."""
    acquire_spin_lock(&ring_lock)
    if not get_state(<NDArray>before) & (LENT | BORROWED):
        get_link(before)[0] = Link(before, before)
        set_bits(&(<NDArray>before).state, LENT)
    get_link(x)[0] = Link(before, get_link(before).after)
    get_link(get_link(x).after).before = x
    get_link(before).after = x
    release_spin_lock(&ring_lock)


cdef void leave_ring(PyObject* x) noexcept:
    acquire_spin_lock(&ring_lock)
    cdef Link link = get_link(x)[0]
    get_link(link.before).after, get_link(link.after).before = link.after, link.before
    if link.before == link.after:
        clear_bits(&(<NDArray>link.before).state, LENT)
    release_spin_lock(&ring_lock)


cdef NDArray make_constant(NDArray x):
    x = copy_in_order(x, x.tensor.dtype, ROW_MAJOR if is_contiguous(&x.tensor) else "K", "copy")
    x.state = CONSTANT
    return x


cdef NDArray borrow(NDArray x):
    """An array that keeps the present values of x, or None for a large one that must be copied."""
    cdef NDArray lender = get_base(x)
    cdef Size size = size_of(&x.tensor) * itemsize(x.tensor.dtype)
    if get_state(lender) & BORROWED:
        return x
    if size < LEAST_BORROWED:
        return x if get_state(x) & CONSTANT else make_constant(x)
    if lender.memory == NULL or lender.owner is not None or get_state(lender) & EXPORTED:
        return None  # the writes of other libraries go unnoticed
    if extent(&x.tensor, True) - extent(&x.tensor, False) > 2 * size:
        return None  # a later copy would take the gaps too
    cdef NDArray borrower = new_header(&x.tensor)
    borrower.owner, borrower.read_only = (lender,), True  # in a tuple, or it would be a view
    borrower.state = CONSTANT | BORROWED
    join_ring(<PyObject*>borrower, <PyObject*>lender)
    return borrower


cdef Size move_borrowers(NDArray lender) noexcept:
    """Give each borrower a copy, and give 0 or the bytes that could not be allocated.

    A borrower keeps its lender alive, so that a racing kernel reads no freed memory. This takes no references,
    since an array of the ring may be dying.
    """
    cdef PyObject* x
    cdef PyObject* view
    cdef Tensor* tensor
    cdef char* first
    cdef Size size, shift
    while get_state(lender) & LENT:
        x = get_link(<PyObject*>lender).after
        tensor = &(<NDArray>x).tensor
        first = extent(tensor, False)
        size = extent(tensor, True) - first
        (<NDArray>x).memory = allocate(size)
        if not (<NDArray>x).memory:
            return size
        shift = <char*>memcpy((<NDArray>x).memory, first, size) - first
        view = get_link(x).after
        while <PyObject*>(<NDArray>view).owner == x:
            (<NDArray>view).tensor.data += shift
            leave_ring(view)
            view = get_link(x).after
        tensor.data += shift
        clear_bits(&(<NDArray>x).state, BORROWED)
        leave_ring(x)
    return 0


cdef int end_borrowing(NDArray holder) except -1:
    cdef NDArray lender = (<tuple>holder.owner)[0] if get_state(holder) & BORROWED else holder
    add_shared(&waiting_writers, 1)
    stop_the_world()
    cdef Size lacking = move_borrowers(lender)
    add_shared(&waiting_writers, -1)
    start_the_world()
    if lacking:
        raise MemoryError(f"cannot allocate {lacking} bytes to keep values that a gradient needs")
    return 0


cdef extern from "<pthread.h>" nogil:
    int pthread_atfork(void (*before)() noexcept, void (*in_parent)() noexcept, void (*in_child)() noexcept)


cdef void forget_writers() noexcept nogil:
    """Threads do not survive a fork."""
    global waiting_writers
    waiting_writers = 0


if FREE_THREADED:
    pthread_atfork(NULL, NULL, forget_writers)
