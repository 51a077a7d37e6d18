# Array objects that have died wait here, so that a scalar or a view costs no allocation.
# Free-threaded Python does without the list, since its allocator keeps one for each thread.

cdef extern from *:
    """
    #define ND_FREE_LIST_SIZE (64 * ND_CACHES_BUFFERS * !ND_FREE_THREADED)
    #define nd_has_weak_references(x) (*(PyObject **)((char *)(x) + Py_TYPE(x)->tp_weaklistoffset) != NULL)
    """
    const int FREE_LIST_SIZE "ND_FREE_LIST_SIZE"
    bint has_weak_references "nd_has_weak_references"(PyObject* x)
    object revive "PyObject_Init"(PyObject* dead, PyTypeObject* kind)
    void PyObject_ClearWeakRefs(PyObject* dead)

cdef PyObject* free_list[64]
cdef int free_count = 0
cdef void (*deallocate)(PyObject* dead) noexcept


cdef inline NDArray new_object():
    """A writable bool array with no axes."""
    global free_count
    cdef NDArray array
    if FREE_LIST_SIZE and free_count:
        free_count -= 1
        array = <NDArray>revive(free_list[free_count], <PyTypeObject*>NDArray)
    else:
        array = NDArray.__new__(NDArray)
    array.tensor = Tensor(<char*>array.inline_data, &array.dims[0], &array.dims[0], 0, BOOL)
    array.read_only, array.state, array.marks, array.version, array.level = False, 0, 0, 0, last_level
    return array


cdef void recycle(PyObject* dead) noexcept:
    """The type's deallocator."""
    global free_count
    if FREE_THREADED:
        # Cython revives an object during `__dealloc__`, when another thread could get it from a weak reference.
        PyObject_ClearWeakRefs(dead)
        deallocate(dead)
        return
    if (
        has_weak_references(dead) or (<NDArray>dead).state & ESCAPED or (<NDArray>dead).tensor.rank > INLINE_RANK
        or (<NDArray>dead).capacity
    ):
        deallocate(dead)
        return
    if (<NDArray>dead).memory:
        release((<NDArray>dead).memory)
        (<NDArray>dead).memory = NULL
    if (<NDArray>dead).owner is not None:
        drop_owner(<NDArray>dead)  # this may run any code, and so comes before a look at the list
    if free_count < FREE_LIST_SIZE:
        free_list[free_count] = dead
        free_count += 1
    else:
        deallocate(dead)


deallocate = <void (*)(PyObject*) noexcept>(<PyTypeObject*>NDArray).tp_dealloc
(<PyTypeObject*>NDArray).tp_dealloc = <destructor>recycle
