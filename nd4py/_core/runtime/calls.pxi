# What every executor needs around a primitive: output layout, temporary memory and errors.

from cpython.ref cimport Py_DECREF, Py_INCREF

from nd4py._core.errors import AxisError, DataTypeError, ShapeError

RANK_LIMIT = <int>MAX_RANK  # for Python

cdef tuple EXCEPTIONS = (
    RuntimeError, ShapeError, DataTypeError, ValueError, IndexError, OverflowError, MemoryError, AxisError
)


cdef class Kernel:
    """A primitive, as an op's definition holds it."""

    def _bind(self, op) -> None:
        """Learn of the op that this serves."""

    @property
    def counts_outputs(self) -> bool:
        """Whether the number of outputs depends on the call, so that even one is a tuple."""
        return self.primitive.count_outputs != NULL

    @property
    def output_count(self) -> int:
        return self.primitive.outputs


cdef Size plan_output(Call* call, Tensor* out, const Tensor* layout) noexcept nogil:
    """Set dense strides, row-major or in the axis order of `layout`; give the bytes or -1."""
    cdef int order[MAX_RANK]
    cdef int place, axis
    cdef Size size = itemsize(out.dtype)
    cdef bint empty = False
    if layout:
        sort_axes(layout, order)
    for place in range(out.rank - 1, -1, -1):
        axis = order[place] if layout else place
        out.strides[axis] = size
        if out.shape[axis] == 0:
            empty = True
        elif multiply_overflows(size, out.shape[axis], &size):
            return fail(
                call, SHAPE_ERROR, "a %D array of shape %S is too large: its size overflows 64 bits",
                out.dtype, out
            )
    return 0 if empty else size


cdef char* allocate_output(Call* call, const Tensor* out, Size size) noexcept nogil:
    cdef char* memory = allocate(size)
    if not memory:
        fail(call, MEMORY_ERROR, "cannot allocate %d bytes for a %D array of shape %S", size, out.dtype, out)
    return memory


cdef char* scratch_alloc(Call* call, Size count, Size size) noexcept nogil:
    """Memory for `count` items that lasts until the call ends, or NULL after `fail`."""
    cdef Size total
    cdef char* memory = NULL if multiply_overflows(count, size, &total) else allocate(total)
    if not memory:
        fail(call, MEMORY_ERROR, "cannot allocate %d work items of %d bytes", count, size)
        return NULL
    block_of(memory).next = call.scratch_blocks
    call.scratch_blocks = block_of(memory)
    return memory


cdef void end_call(Call* call) noexcept nogil:
    cdef Block* block
    while call.scratch_blocks:
        block = call.scratch_blocks
        call.scratch_blocks = block.next
        release(<char*>block + BLOCK_HEADER)


cdef int fail_with(Call* call, object exception) noexcept:
    """As `fail`, for a stage that holds the GIL. The call keeps the exception until it is raised."""
    Py_INCREF(exception)
    return fail(call, PYTHON_ERROR, "", <void*>exception)


cdef int raise_error(Call* call) except -1:
    """Raise, once, what `fail` recorded. The call's tensors must still be alive."""
    if call.error == PYTHON_ERROR:
        exception = <object><void*>call.details[0]
        Py_DECREF(exception)
        raise exception
    cdef char text[1024]
    describe_error(call, text, sizeof(text))
    raise get_exception_type(call.error)(text.decode(errors="replace"))


cdef object get_exception_type(int error):
    return EXCEPTIONS[error] if 0 < error < len(EXCEPTIONS) else RuntimeError
