cimport cython
from cpython.object cimport PyObject

from nd4py._core.free_threading cimport load_shared, set_bits
from nd4py._core.runtime.lib cimport Attr, Call, Kernel, Primitive, Tensor
from nd4py._core.scalars cimport Size, int64

cdef enum:
    INLINE_RANK = 4
    INLINE_WORDS = 8
    MAX_PARAMETERS = 16
    GIL_WORK = 8192  # elements above which a kernel lets other Python threads run

cdef enum:  # the bits of an array's state; the last six are set on the holder of its memory
    SCALAR = 1  # it has no axes and never changes, as NumPy's scalars
    FIXED_SHAPE = 32  # a plan, a graph or an extension relies on its shape; see resizing.pxi
    UNBUILT = 64  # its constructor has yet to run
    CONSTANT = 2
    EXPORTED = 4
    ESCAPED = 8
    PRIVATE = 16  # to the thread that traces it
    LENT = 128  # see borrowing.pxi
    BORROWED = 256

cdef enum:  # the kinds of an op's parameters
    INPUT, INPUT_LIST, INPUT_STAR, INTEGER, FLAG, REAL, DATA_TYPE, INTEGERS, TEXT, CHOICE
    OPTIONAL = 16


cdef class Operand:
    cdef object __weakref__


@cython.final
cdef class NDArray(Operand):
    cdef Tensor tensor
    cdef char* memory  # from `allocate`, if this array owns any
    cdef object owner  # for a view, the array that holds the memory; for that, a foreign buffer
    cdef bint read_only
    cdef short state  # read with `get_state`; once other threads can reach the array, only changed atomically
    cdef short marks  # see `mark_watched`
    cdef Size dims[2 * INLINE_RANK]
    cdef int64 inline_data[INLINE_WORDS]
    cdef Size version  # counts the writes to a holder's memory
    cdef Size level  # see `next_level`
    cdef Size users  # the live views and exported buffers of a holder's memory
    cdef Size capacity  # the bytes of that memory, once it has been resized
    cdef NDArray outgrown  # holds earlier memory that another thread may still use


cdef inline int get_state(NDArray x) noexcept:
    return load_shared(&x.state)


cdef inline void fix_shape(NDArray x) noexcept:
    if not get_state(x) & FIXED_SHAPE:  # a write would take the cache line from other readers
        set_bits(&x.state, FIXED_SHAPE)


cdef class Op:
    cdef readonly str name
    cdef readonly Kernel kernel
    cdef object traced_shape
    cdef object extension
    cdef readonly tuple extra_keywords
    cdef bytes c_name
    cdef int promotes_from
    cdef bint widens
    cdef tuple names
    cdef tuple defaults
    cdef tuple choices
    cdef int positional
    cdef int star
    cdef int kinds[MAX_PARAMETERS]
    cdef int attr_count
    cdef int attr_places[MAX_PARAMETERS]


cdef class DispatchMode:
    cdef public Size read_level, write_level
    cdef public bint watches_foreign


cdef int get_dtype_code(object dtype, str op_name) except -1
cdef tuple shape_of(const Tensor* x)
cdef char* extent(const Tensor* x, bint end) noexcept nogil
cdef NDArray copy_element(const char* address, int dtype, int state)
cdef NDArray borrow(NDArray x)
cdef int note_write(NDArray x) except -1
cdef bint has_mode() noexcept
cdef object resolve(object x)
cdef object resolve_read(object x)
cdef object resolve_write(object x)
cdef NDArray get_values(NDArray x, str what, bint drops_gradient)
cdef NDArray export(NDArray x, str what)
cdef object to_operand(object value, int dtype, str op_name)
cdef bint may_overlap(const Tensor* a, const Tensor* b) noexcept nogil
cdef bint may_overlap_itself(const Tensor* x) noexcept nogil
cdef bint can_write_directly(const Call* call, const Tensor* out) noexcept nogil
cdef NDArray new_header(const Tensor* like)
cdef void set_owner(NDArray array, object owner) noexcept
cdef NDArray new_copy(const Tensor* x, int dtype, bint fortran, const char* name)
cdef NDArray to_array(object value, int dtype, str op_name)
cdef bint is_python_scalar(object value) noexcept
cdef int encode_attrs(Op op, PyObject** values, Attr* attrs, int64* pool, Size capacity) except -1
