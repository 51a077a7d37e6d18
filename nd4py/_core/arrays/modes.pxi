# The dispatch mode: while a thread traces a function, it decides what that thread's arrays stand for.
#
# An array may have received a traced value, or be one that a compiled function captures. So all
# that reads or writes elements asks here first. With no trace open anywhere, that costs one test
# of a global.

from cpython.pythread cimport PyThread_get_thread_ident
from cpython.ref cimport Py_XDECREF

cdef extern from *:
    """
    static _Thread_local PyObject *nd_thread_mode;
    static ND_ATOMIC Py_ssize_t nd_watch_count, nd_last_level;
    """
    PyObject* thread_mode "nd_thread_mode"
    Size watch_count "nd_watch_count"  # threads that have a mode, and arrays that escaped from a trace
    Size last_level "nd_last_level"
    Py_ssize_t Py_REFCNT(object x)

cdef dict private_threads = {}  # by the id of a holder; its critical section also guards the marks of arrays


def next_level() -> int:
    """A number above the level of every array and trace so far. Later arrays have at least this level."""
    return add_shared(&last_level, 1)


cdef class DispatchMode:
    """It is asked about storage that is marked, is older than its levels or, if it wishes, is foreign.

    _transforms/functionalize/mode.py has its methods. The mode is off while one of them runs.
    """


cpdef object set_mode(DispatchMode mode):
    """Set this thread's mode, or None, and give the one before."""
    global thread_mode
    before = <object>thread_mode if thread_mode else None
    add_shared(&watch_count, (mode is not None) - (before is not None))
    Py_XDECREF(thread_mode)
    thread_mode = NULL
    if mode is not None:
        Py_INCREF(mode)
        thread_mode = <PyObject*>mode
    return before


cdef bint has_mode() noexcept:
    return watch_count and thread_mode != NULL


cdef object call_mode(str method, tuple arguments):
    mode = set_mode(None)
    try:
        return getattr(mode, method)(*arguments)
    finally:
        set_mode(mode)


cdef inline const Tensor* lock_if_captured(NDArray x) noexcept:
    """The tensor, for a use of its shape or size; see resizing.pxi."""
    if has_mode() and x.level < (<DispatchMode>thread_mode).read_level:
        fix_shape(x)
    return &x.tensor


cdef bint is_private_elsewhere(NDArray holder) except -1:
    with cython.critical_section(private_threads):
        thread = private_threads.get(id(holder))
    return thread is not None and thread != PyThread_get_thread_ident()


cdef bint concerns_mode(NDArray x, bint writes) except -1:
    cdef NDArray holder = get_base(x)
    if get_state(holder) & ESCAPED:
        raise GraphError(
            "got an array that received a traced value and then escaped from nd.jit, nd.vmap, a branch or a loop; "
            "return it instead"
        )
    if get_state(holder) & PRIVATE and is_private_elsewhere(holder):
        raise GraphError("got an array that stands for a traced value in another thread; use it only in that thread")
    if not thread_mode or get_state(holder) & CONSTANT:
        return False
    cdef DispatchMode mode = <DispatchMode>thread_mode
    lock_if_captured(x)
    return (
        load_shared(&holder.marks) or (holder.owner is not None and mode.watches_foreign)
        or holder.level < (mode.write_level if writes else mode.read_level)
    )


cdef inline bint is_watched(object x, bint writes=False) except -1:
    return watch_count and type(x) is NDArray and concerns_mode(<NDArray>x, writes)


cdef object resolve(object x):
    """The variable that x stands for, or else x."""
    return call_mode("resolve", (x,)) if is_watched(x) else x


cdef object resolve_read(object x):
    """As `resolve`, for a caller that goes on to read the elements of an array."""
    return call_mode("read", (x,)) if is_watched(x) else x


cdef object resolve_write(object x):
    """The variable that takes a write in place of x, or else x."""
    return call_mode("write", (x,)) if is_watched(x, True) else x


cdef NDArray get_values(NDArray x, str what, bint drops_gradient):
    """An array with the values of x, for `what`, which cannot take a variable."""
    found = resolve_read(x)
    return x if found is x else found._get_values(what, drops_gradient)


cdef NDArray export(NDArray x, str what):
    """The array whose memory to give to other code, which may write to it at any time."""
    if get_state(x) & SCALAR:
        x = get_values(x, what, False)
        return copy_element(x.tensor.data, x.tensor.dtype, 0)
    x = get_values(x, what, False)
    note_write(x)
    add_state(x, EXPORTED)
    return x


cdef NDArray export_held(NDArray x, str what):
    """As `export`, for code that keeps the result alive for as long as it uses the memory."""
    x = export(x, what)
    if has_mode():
        x = new_view(x, &x.tensor)
        call_mode("note_export", (x,))
    return x


cdef inline int note_write(NDArray x) except -1:
    """This comes before each write."""
    x = get_base(x)
    add_shared(&x.version, 1)
    return end_borrowing(x) if get_state(x) & (LENT | BORROWED) else 0


cdef inline void add_state(NDArray x, int state) noexcept:
    x = get_base(x)
    set_bits(&x.state, state)


def get_base_array(NDArray x not None) -> NDArray:
    """The array that holds the memory of x, which may be x."""
    return get_base(x)


def get_level(NDArray x not None) -> int:
    """The level at which the memory of x was made or imported."""
    return get_base(x).level


def get_version(NDArray x not None):
    """A number that each write to the memory of x changes, or None if other code can write to it."""
    cdef NDArray holder = get_base(x)
    return None if get_state(holder) & EXPORTED or holder.owner is not None else load_shared(&holder.version)


def has_foreign_alias(NDArray x not None) -> bool:
    """Whether x has another library's memory, and something else may refer to that library's array."""
    source = get_base(x).owner
    if type(source) is not memoryview:
        return source is not None  # DLPack does not tell
    while True:
        source = source.obj if type(source) is memoryview else getattr(source, "base", None)
        if source is None:
            return False
        if Py_REFCNT(source) > 2:  # the link before it, and this function
            return True


def is_scalar(NDArray x not None) -> bool:
    return get_state(x) & SCALAR != 0


def is_constant(NDArray x not None) -> bool:
    return get_state(get_base(x)) & CONSTANT != 0


def mark_constant(NDArray x not None) -> NDArray:
    """Promise that the memory of x will never change, and give x."""
    add_state(x, CONSTANT)
    return x


def mark_watched(NDArray x not None, int change) -> None:
    """Add 1 or -1 to the number of modes that must hear of each use of the memory of x."""
    x = get_base(x)
    with cython.critical_section(private_threads):
        if not add_shared(&x.marks, change) and get_state(x) & PRIVATE:
            clear_bits(&x.state, PRIVATE)
            del private_threads[id(x)]


def mark_private(NDArray x not None) -> None:
    """Refuse other threads the use of watched memory, until it is no longer watched."""
    with cython.critical_section(private_threads):
        private_threads[id(get_base(x))] = PyThread_get_thread_ident()
        add_state(x, PRIVATE)


def mark_escaped(NDArray x not None) -> None:
    """Refuse each later use of the memory of x, which lacks the values that it stands for."""
    x = get_base(x)
    with cython.critical_section(private_threads):
        add_shared(&watch_count, not get_state(x) & ESCAPED)
        add_state(x, ESCAPED)


def overwrite(NDArray x not None, NDArray value not None) -> None:
    """Give x the values that it stood for, even if it has become read-only."""
    cdef NDArray view = new_view(x, &x.tensor)
    view.read_only = False
    assign(view, value, "assignment")


def may_share_memory(NDArray a not None, NDArray b not None) -> bool:
    return size_of(&a.tensor) > 0 and size_of(&b.tensor) > 0 and may_overlap(&a.tensor, &b.tensor)
