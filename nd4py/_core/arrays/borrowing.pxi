# Copy on write. A *borrower* is a constant array over the memory of a *lender*, until that is about to change.
#
# The borrowers of a lender and their views form a ring with it, so that all can be moved to copies. None of them
# has inline data, so the links take its place. A view follows its borrower in the ring.

cdef enum:
    LEAST_BORROWED = 4096  # bytes; a smaller copy costs no more

cdef struct Link:
    PyObject* before
    PyObject* after


cdef inline Link* get_link(PyObject* x) noexcept:
    return <Link*>(<NDArray>x).inline_data


cdef void join_ring(PyObject* x, PyObject* before) noexcept:
    get_link(x)[0] = Link(before, get_link(before).after)
    get_link(get_link(x).after).before = x
    get_link(before).after = x


cdef void leave_ring(PyObject* x) noexcept:
    cdef Link link = get_link(x)[0]
    get_link(link.before).after, get_link(link.after).before = link.after, link.before
    if link.before == link.after:
        (<NDArray>link.before).state &= ~LENT


cdef NDArray make_constant(NDArray x):
    x = copy_in_order(x, x.tensor.dtype, ROW_MAJOR if is_contiguous(&x.tensor) else "K", "copy")
    x.state = CONSTANT
    return x


cdef NDArray borrow(NDArray x):
    """An array that keeps the present values of x, or None for a large one that must be copied."""
    cdef NDArray lender = get_base(x)
    cdef Size size = size_of(&x.tensor) * itemsize(x.tensor.dtype)
    if lender.state & BORROWED:
        return x
    if size < LEAST_BORROWED:
        return x if x.state & CONSTANT else make_constant(x)
    if lender.memory == NULL or lender.owner is not None or lender.state & EXPORTED:
        return None  # the writes of other libraries go unnoticed
    if extent(&x.tensor, True) - extent(&x.tensor, False) > 2 * size:
        return None  # a later copy would take the gaps too
    cdef NDArray borrower = new_header(&x.tensor)
    borrower.owner, borrower.read_only = (lender,), True  # in a tuple, or it would be a view
    if not lender.state & LENT:
        get_link(<PyObject*>lender)[0] = Link(<PyObject*>lender, <PyObject*>lender)
    lender.state |= LENT
    borrower.state = CONSTANT | BORROWED
    join_ring(<PyObject*>borrower, <PyObject*>lender)
    return borrower


cdef int end_borrowing(NDArray holder) except -1:
    """Give each borrower a copy. It keeps its lender alive, so that a racing kernel reads no freed memory."""
    cdef NDArray x, lender = (<tuple>holder.owner)[0] if holder.state & BORROWED else holder
    cdef PyObject* view
    cdef char* first
    cdef Size size, shift
    while lender.state & LENT:
        x = <NDArray>get_link(<PyObject*>lender).after
        first = extent(&x.tensor, False)
        size = extent(&x.tensor, True) - first
        x.memory = allocate(size)
        if not x.memory:
            raise MemoryError(f"cannot allocate {size} bytes to keep values that a gradient needs")
        shift = <char*>memcpy(x.memory, first, size) - first
        view = get_link(<PyObject*>x).after
        while (<NDArray>view).owner is x:
            (<NDArray>view).tensor.data += shift
            leave_ring(view)
            view = get_link(<PyObject*>x).after
        x.tensor.data += shift
        x.state &= ~BORROWED
        leave_ring(<PyObject*>x)
    return 0
