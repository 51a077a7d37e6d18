# Changing an array's shape or size in place. Whatever relies on the old one is protected by one of these rules:
#
# - Views and exported buffers have their own shapes. The holder counts them, and keeps its size while any lives.
# - Code that releases the GIL first copies the shapes with `keep_header`. Its memory stays too; see `reallocate`.
# - What relies on a shape beyond one call sets FIXED_SHAPE, for good. No guard of a plan checks the shape of a
#   captured array, so code that reads a shape for the user does so through `lock_if_captured`.

cdef extern from *:
    """
    static int nd_is_only_thread(void) {
        PyThreadState *own = PyThreadState_Get();
        return PyInterpreterState_ThreadHead(PyThreadState_GetInterpreter(own)) == own && !PyThreadState_Next(own);
    }
    """
    bint is_only_thread "nd_is_only_thread"()


def lock_shape(NDArray x not None) -> NDArray:
    """Refuse each later change of the shape of x, and give x."""
    x.state |= FIXED_SHAPE
    return x


cdef int check_reshapable(NDArray array, str name, type error) except -1:
    if has_mode() or is_watched(array, True) or array.state & (SCALAR | FIXED_SHAPE):
        raise error(
            f"{name}: cannot change a scalar, an array inside a transformation, or one that a compiled function has "
            "captured, a graph holds or an extension has used; use nd.reshape or nd.resize"
        )
    return 0


cdef int set_shape(NDArray array, object shape) except -1:
    check_reshapable(array, "shape", AttributeError)
    cdef NDArray view = array.reshape(shape)
    if get_base(view) is not get_base(array):
        raise AttributeError(f"shape: strides {array.strides} cannot take the shape {view.shape} in place; use reshape")
    return set_header(array, &view.tensor)


cdef int reallocate(NDArray array, Size size, Size wanted) except -1:
    """Give an array room for `wanted` bytes, of which those beyond its `size` are zero.

    A kernel of another thread may be using the old memory. So if there are other threads, the array keeps it, never
    shrinks, and grows by doubling: all that it has outgrown is then less than what it has.
    """
    cdef bint alone = is_only_thread()
    cdef Size capacity = max(array.capacity, size)
    cdef NDArray old
    if alone or wanted > capacity:
        capacity = max(wanted, 1 if alone or capacity > LARGEST // 2 else 2 * capacity)
        old = new_object()
        old.memory = allocate(capacity)
        if not old.memory:
            raise MemoryError(f"resize: cannot allocate {capacity} bytes")
        memcpy(old.memory, array.tensor.data, min(size, wanted))
        old.memory, array.memory = array.memory, old.memory
        old.capacity, old.outgrown = 1, array.outgrown  # a capacity keeps it off the free list
        array.tensor.data, array.outgrown = array.memory, None if alone else old
    array.capacity = capacity
    if wanted > size:
        memset(array.tensor.data + size, 0, wanted - size)
    return 0


cdef int resize_in_place(NDArray array, object shape) except -1:
    check_reshapable(array, "resize", ValueError)
    cdef NDArray like = new_filled("resize", shape, None, array.dtype, "F" if is_only_fortran(&array.tensor) else "C")
    if not (is_contiguous(&array.tensor) or is_fortran(&array.tensor)):
        raise ValueError(f"resize: the array must be contiguous, got strides {array.strides}; use nd.resize")
    cdef Size size = size_of(&array.tensor), wanted = size_of(&like.tensor), width = itemsize(like.tensor.dtype)
    if size != wanted:
        if array.owner is not None or array.read_only:
            raise ValueError("resize: the array must own its memory and be writable, got a view or a read-only one")
        if array.users:
            raise ValueError(
                f"resize: the array must have no views or exported buffers, got {array.users}; "
                "delete them, or use nd.resize"
            )
        note_write(array)
        reallocate(array, size * width, wanted * width)
    like.tensor.data = array.tensor.data
    return set_header(array, &like.tensor)
