# Changing an array's shape or size in place. Whatever relies on the old one is protected by one of these rules:
#
# - Views and exported buffers have their own shapes. The holder counts them, and keeps its size while any lives.
# - Code that releases the GIL first copies the shapes with `keep_header`. Its memory stays too; see `reallocate`.
# - What relies on a shape beyond one call sets FIXED_SHAPE, for good. No guard of a plan checks the shape of a
#   captured array, so code that reads a shape for the user does so through `lock_if_captured`.
# - All other code holds the GIL. On free-threaded Python the change stops the world, so readers need no lock either.

cdef extern from "<sched.h>" nogil:
    int sched_yield()

cdef extern from *:
    """
    static int nd_is_only_thread(void) {
        PyThreadState *own = PyThreadState_Get();
        return PyInterpreterState_ThreadHead(PyThreadState_GetInterpreter(own)) == own && !PyThreadState_Next(own);
    }
    """
    bint is_only_thread "nd_is_only_thread"()

cdef enum:  # how a change of a header ends
    CHANGED, IS_FIXED, IS_STRIDED, IS_NOT_OWN, HAS_USERS, LACKS_MEMORY


def lock_shape(NDArray x not None) -> NDArray:
    """Refuse each later change of the shape of x, and give x."""
    fix_shape(x)
    return x


cdef int check_reshapable(NDArray array, str name, type error) except -1:
    if has_mode() or is_watched(array, True) or get_state(array) & (SCALAR | FIXED_SHAPE):
        raise error(
            f"{name}: cannot change a scalar, an array inside a transformation, or one that a compiled function has "
            "captured, a graph holds or an extension has used; use nd.reshape or nd.resize"
        )
    return 0


cdef void stop_readers() noexcept:
    """Stop the world at a moment when no thread is between the check of a shape and a write that relies on it."""
    stop_the_world()
    while can_wait_for_threads() and load_shared(&waiting_writers):
        start_the_world()
        with nogil:
            sched_yield()
        stop_the_world()


cdef void take_shape(NDArray array, NDArray like) noexcept:
    """Move the shape and strides of `like` to an array, which needs no memory. `like` is left with no axes."""
    if array.tensor.rank > INLINE_RANK:
        PyMem_Free(array.tensor.shape)
    cdef int rank = like.tensor.rank
    cdef Size* dims = like.tensor.shape
    if rank <= INLINE_RANK:
        dims = <Size*>memcpy(array.dims, like.dims, sizeof(array.dims))
    array.tensor.shape, array.tensor.strides, array.tensor.rank = dims, dims + rank, rank
    like.tensor.rank = 0


cdef int set_shape(NDArray array, object shape) except -1:
    check_reshapable(array, "shape", AttributeError)
    cdef NDArray view = array.reshape(shape)
    if get_base(view) is not get_base(array):
        raise AttributeError(f"shape: strides {array.strides} cannot take the shape {view.shape} in place; use reshape")
    stop_readers()
    cdef bint is_fixed = get_state(array) & FIXED_SHAPE
    if not is_fixed:
        take_shape(array, view)
    start_the_world()
    return check_reshapable(array, "shape", AttributeError) if is_fixed else 0


cdef bint reallocate(NDArray array, Size size, Size wanted, NDArray old) noexcept:
    """Give an array room for `wanted` bytes, of which those beyond its `size` are zero; false if there is no memory.

    A kernel of another thread may be using the old memory, which goes to the new object `old`. So if there are other
    threads, the array keeps that, never shrinks, and grows by doubling: all that it has outgrown is then less than
    what it has.
    """
    cdef bint alone = is_only_thread()
    cdef Size capacity = max(array.capacity, size)
    if alone or wanted > capacity:
        capacity = max(wanted, 1 if alone or capacity > LARGEST // 2 else 2 * capacity)
        old.memory = allocate(capacity)
        if not old.memory:
            return False
        memcpy(old.memory, array.tensor.data, min(size, wanted))
        old.memory, array.memory = array.memory, old.memory
        old.capacity, old.outgrown = 1, array.outgrown  # a capacity keeps it off the free list
        array.tensor.data, array.outgrown = array.memory, None if alone else old
    array.capacity = capacity
    if wanted > size:
        memset(array.tensor.data + size, 0, wanted - size)
    return True


cdef int try_resize(NDArray array, NDArray like, NDArray spare) noexcept:
    cdef Size size = size_of(&array.tensor), wanted = size_of(&like.tensor), width = itemsize(like.tensor.dtype)
    if get_state(array) & FIXED_SHAPE:
        return IS_FIXED
    if not (is_contiguous(&array.tensor) or is_fortran(&array.tensor)):
        return IS_STRIDED
    if size != wanted:
        if array.owner is not None or array.read_only:
            return IS_NOT_OWN
        if array.users:
            return HAS_USERS
        add_shared(&array.version, 1)
        if move_borrowers(array) or not reallocate(array, size * width, wanted * width, spare):
            return LACKS_MEMORY
    take_shape(array, like)
    return CHANGED


cdef int resize_in_place(NDArray array, object shape) except -1:
    check_reshapable(array, "resize", ValueError)
    cdef NDArray like = new_filled("resize", shape, None, array.dtype, "F" if is_only_fortran(&array.tensor) else "C")
    cdef NDArray spare = new_object()
    stop_readers()
    cdef int outcome = try_resize(array, like, spare)
    cdef Size users = load_shared(&array.users)
    start_the_world()
    if outcome == IS_FIXED:
        check_reshapable(array, "resize", ValueError)
    elif outcome == IS_STRIDED:
        raise ValueError(f"resize: the array must be contiguous, got strides {array.strides}; use nd.resize")
    elif outcome == IS_NOT_OWN:
        raise ValueError("resize: the array must own its memory and be writable, got a view or a read-only one")
    elif outcome == HAS_USERS:
        raise ValueError(
            f"resize: the array must have no views or exported buffers, got {users}; delete them, or use nd.resize"
        )
    elif outcome == LACKS_MEMORY:
        raise MemoryError(f"resize: cannot allocate {like.nbytes} bytes")
    return 0
