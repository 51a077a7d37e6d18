from libc.string cimport memcmp

from nd4py._core.free_threading cimport add_shared, load_shared
from nd4py._core.scalars cimport Size, int32, int64, int128, uint16, uint64

cdef extern from "platform.h" nogil:
    # In `format`: %d an integer, %s a C string, %S a Tensor's shape, %D a dtype, %L an Attr's
    # items, %g the bits of a double, %u a uint64. Pointers must outlive the call.
    int fail "nd_fail"(void* call, int kind, const char* format, ...)
    Size atomic_load "nd_load"(Size* cell)
    void atomic_store "nd_store"(Size* cell, Size value)
    void* exchange "nd_exchange"(void** cell, void* value)
    Size atomic_add "nd_fetch_add"(Size* cell, Size amount)
    bint multiply_overflows "__builtin_mul_overflow"(Size a, Size b, Size* product)
    void store_fence "nd_store_fence"()  # before another thread may read what `loops.store_nontemporal` wrote
    const Size LARGEST "PY_SSIZE_T_MAX"
    Size absolute "__builtin_labs"(Size x)
    bint add_overflows "__builtin_add_overflow"(Size a, Size b, Size* total)

cdef enum:
    MAX_RANK = 32
    MAX_THREADS = 256
    THREAD_CACHES = 32  # of what is kept for reuse, so that it stays in the cache of the core that used it
    MAX_ITEM = 16
    BLOCK_HEADER = 64  # bytes before a buffer, which keep its data on a cache line
    # A negative size is not known yet. Below UNKNOWN it is a symbol, and equal symbols are equal
    # sizes, so a shape rule that copies a size also passes on what the graph knows about it.
    UNKNOWN = -1
    SMALL_SIZE = 256  # elements up to which a scalar operand is broadcast on the stack
    BLOCK = 512  # elements that a loop offers to its fast path at a time
    TILE = 1024  # elements that an element-wise loop takes at a time: a few tiles fit the L1 cache
    # A pass over this many bytes evicts its own results, which had best go straight to memory. It is a
    # constant because systems report the cache of the whole chip, of which a core reaches only a part.
    PAST_CACHES = 48 << 20
    TASK_WORK = 16384  # cheap element operations that repay handing them to another thread

cdef enum:
    BOOL, INT8, UINT8, INT16, UINT16, INT32, UINT32, INT64, UINT64
    FLOAT16, BFLOAT16, FLOAT32, FLOAT64, COMPLEX64, COMPLEX128, DTYPES

cdef enum:
    KEY_INDEX, KEY_SLICE, KEY_NEW_AXIS, KEY_ELLIPSIS

cdef enum:
    NO_ERROR, SHAPE_ERROR, DTYPE_ERROR, VALUE_ERROR, INDEX_ERROR, OVERFLOW_ERROR, MEMORY_ERROR
    AXIS_ERROR, PYTHON_ERROR


# The data

cdef struct Tensor:
    char* data  # NULL during inference when the values are not known
    Size* shape
    Size* strides  # in bytes
    int rank
    int dtype

cdef struct TensorStorage:  # a tensor with storage for its own shape and strides
    Tensor tensor
    Size shape[MAX_RANK]
    Size strides[MAX_RANK]

cdef struct Block:  # stands before the memory that `allocate` returns
    Size references
    Size capacity
    Block* next
    void* mapping  # of a buffer on huge pages

cdef struct StridedIter:  # a tensor's elements in row-major order, with adjacent axes merged
    char* data
    int rank
    Size itemsize
    Size shape[MAX_RANK]
    Size strides[MAX_RANK]


# The primitives

cdef struct Attr:
    int64 value  # an integer, a flag, an enum or a dtype (-1 for None)
    double real
    const int64* items
    Size count  # of items; -1 for None
    const char* text

cdef struct Primitive

cdef struct Call:
    const Primitive* primitive
    const char* name
    Tensor** inputs
    Tensor** outputs
    Size input_count
    Size output_count
    const Attr* attrs
    void* state  # what inference learned for the kernel
    const Tensor* layout  # an input whose axis order the output would best follow
    Block* scratch_blocks
    int error
    const char* format
    Size details[5]

ctypedef int (*Stage)(Call* call) noexcept nogil

cdef enum:
    READS_VALUES = 1  # inference reads inputs, so a plan repeats it on every run
    ELEMENTWISE = 2  # writes any strides and dtype, and the output may be an input
    READ_ONLY_VIEW = 4
    COMPARES = 8
    UPDATES = 16  # the output is input 0 with changes, and may be that very array, whatever its strides

cdef struct Primitive:
    Stage infer  # sets each output's dtype and shape; -1 after `fail`
    Stage view  # optional: points the outputs into input 0 and gives 1, or gives 0
    Stage execute  # fills contiguous outputs; -1 after `fail`
    Stage count_outputs  # optional: gives the number of outputs, which are then a tuple
    int outputs
    int flags
    const void* data


# The inner loops

ctypedef void (*Loop)(Size n, char* out, const char* a, const char* b, const char* c) noexcept nogil

cdef enum:
    UNIFORM = 1  # as `c`, this address tells a binary loop that all of `b` has one value

ctypedef void (*RowLoop)(Size rows, Size columns, char* out, const char* x, const char* values) noexcept nogil
# Reduces a `rows` x `columns` matrix whose rows are contiguous and `stride` bytes apart.
ctypedef void (*ReduceLoop)(char* out, const char* x, Size rows, Size columns, Size stride) noexcept nogil

cdef struct Matrix:
    char* data
    Size row_stride  # in bytes
    Size column_stride

cdef struct GemmEpilogue:  # simd/gemm.h describes them
    bint packed
    Size first_column
    const char* bias

ctypedef void (*Copy)(Matrix to, Matrix source, Size rows, Size columns) noexcept nogil
ctypedef void (*Gemm)(
    Matrix c, Matrix a, Matrix b, Size m, Size n, Size k, const GemmEpilogue* weights, char* scratch
) noexcept nogil
ctypedef void (*Packer)(char* panels, Matrix b, Size n, Size k) noexcept nogil
ctypedef Size (*Search)(const char* x, Size n, const char* value) noexcept nogil

cdef struct Variant:  # one typed form of an element-wise function
    Loop loop
    ReduceLoop reduce_rows  # one result per row; only for functions that reduce
    ReduceLoop reduce_columns
    RowLoop first_by_row  # optional: that operand has one value per row
    RowLoop second_by_row
    int inputs[3]
    int output

cdef struct ElementwiseFunction:
    int arity
    int cost  # in cheap operations per element
    Variant variants[DTYPES]  # by the dtype of the last input

cdef struct Sorter:  # for integer keys of one size; simd/quicksort.h describes each
    Size size
    void (*encode)(char* to, const char* x, Size n, int64 flip, bint floats, bint merges_zeros) noexcept nogil
    void (*decode)(char* keys, Size n, int64 flip, bint floats) noexcept nogil
    int64 (*middle_key)(const char* keys, Size n) noexcept nogil
    Size (*partition)(char* keys, Size n, int64 pivot) noexcept nogil
    void (*order)(char* keys, Size n, Size low, Size high) noexcept nogil
    bint (*is_sorted)(const char* keys, Size n) noexcept nogil

cdef enum:  # what simd/implicit_gemm.h makes of a window
    PATCH_MIXED, PATCH_DEPTHWISE, PATCH_MAXIMUM, PATCH_PLACE
    PATCH_PITCH = 576  # bytes between its rows of results

cdef struct PatchLoops:  # for floats of one size; simd/implicit_gemm_tile.h describes each
    void (*pack)(char* panels, const char* b, const Size* terms, Size depth, Size n, Size stride) noexcept nogil
    void (*sum)(
        int mode, char* c, const char* start, Size start_pitch, const char* a, const Size* rows, Size m,
        const Size* terms, Size depth, const char* panels, Size n, char* out, Size out_pitch
    ) noexcept nogil
    void (*pick)(
        int mode, char* c, const char* a, const Size* rows, Size m, const Size* terms, Size depth, Size n
    ) noexcept nogil

cdef struct Head:  # simd/attention.h describes it
    Matrix matrices[10]
    Size queries
    Size keys
    Size depth
    Size width
    Size diagonal
    int mask_kind
    int empty_is_nan
    double scale
    double fill
    double rate
    void (*draw)(const void* stream, float* to, Size first, Size count) noexcept nogil
    const void* stream
    Size first_score

ctypedef void (*Attend)(const Head* head, Size first, char* scratch) noexcept nogil

cdef struct AttentionLoops:
    Attend forward[2]  # of float32 and of float64
    Attend backward[2]
    Size (*scratch)(Size depth, Size width) noexcept nogil
    Size query_block

ctypedef void (*IntegerGemm)(
    Matrix c, const char* a, const char* ones, const char* b, Size stride, int is_signed, const int32* zeros, Size m,
    Size n, Size k
) noexcept nogil

cdef struct IntegerLoops:  # simd/integer_gemm.h describes each
    Size (*measure_row)(Size k) noexcept nogil
    void (*pack_ones)(char* to, Size k) noexcept nogil
    void (*pack)(char* to, const char* x, Size k, int is_signed, int zero) noexcept nogil
    IntegerGemm multiply
    Size panel_rows  # these three are of simd/integer_panels.h; 0 where the CPU cannot use it
    void (*fill_panel)(char* panel, const char* rows, Size k) noexcept nogil
    IntegerGemm multiply_panels

ctypedef Matrix (*PairTerms)(char* to, Matrix x, Size rows, Size k) noexcept nogil

cdef struct Bfloat16Loops:  # simd/bfloat16_gemm.h describes each; NULL where the CPU cannot use them
    int (*has_tiny)(const uint16* x, Size count) noexcept nogil
    PairTerms pair_terms
    Gemm product

cdef struct Grouped:  # simd/grouped_weights.h describes it, and the loops below
    const char* codes
    const float* scales
    const float* biases
    Size stride
    Size groups
    Size group_size
    int bits
    int centre
    int flip

ctypedef void (*Dequantize)(float* to, const Grouped* w, Size first, Size count) noexcept nogil
ctypedef void (*GroupedDots)(Matrix c, Matrix x, const Grouped* w, Size first, Size count, Size m) noexcept nogil

cdef struct GroupedLoops:
    Dequantize dequantize
    Size (*measure_row)(Size k) noexcept nogil
    int (*spread)(float* to, const float* x, Size k, int bits) noexcept nogil
    GroupedDots dots

cdef struct Loops:
    Loop casts[DTYPES][DTYPES]  # [from][to]
    Copy copies[MAX_ITEM + 1]  # by item size
    Gemm products[DTYPES]
    Gemm dots[DTYPES]  # for contiguous rows of A and columns of B; for 16-bit floats A is float32, or this is NULL
    void (*store_nontemporal)(char* to, const char* x, Size size) noexcept nogil  # a copy past the caches, or NULL
    bint (*multiply_pairs)(char* out, const char* a, const char* b, Size size, int item) noexcept nogil
    Packer packers[2]  # of float32 and of float64
    Size panel_bytes
    Search searches[DTYPES]
    PatchLoops patches[2]  # of float32 and of float64
    AttentionLoops attention
    IntegerLoops integers
    Bfloat16Loops bfloat16
    GroupedLoops grouped
    Sorter sorters[2]  # of 4 and of 8 bytes
    Size (*pack_bits)(uint64* bits, const char* mask, Size n) noexcept nogil
    void (*compress)(char* out, const char* x, const uint64* bits, Size count, Size size) noexcept nogil
    Size (*product_scratch)(Size k, Size row_bytes) noexcept nogil
    void (*ramp)(double* out, Size first, Size n, double start, double step) noexcept nogil

cdef Loops loops

cdef inline bint is_uniform(const char* x, Size n, Size size) noexcept nogil:
    """Whether a block of items has one value, as it does when the operand is a scalar."""
    return memcmp(x, x + (n - 1) * size, size) == 0 and memcmp(x, x + size, (n - 1) * size) == 0

cdef inline bint prefers_nontemporal(double pass_bytes) noexcept nogil:
    return pass_bytes >= PAST_CACHES and loops.store_nontemporal != NULL


# The blocked interpreter

cdef enum:
    LOAD, APPLY, APPLY_BY_ROW, BROADCAST, REDUCE_ROWS, REDUCE_ALL

cdef struct Instruction:  # its result is the value with the instruction's own index
    int code
    bint per_row  # the result has an element per row of the tile
    int a  # the values that it reads
    int b
    int c
    int operand  # the iterator that LOAD reads, or that any other result is written to; else -1
    int buffer
    Size itemsize
    void* function  # a Loop, a RowLoop or a Fold, by `code`

cdef struct Program:
    const Instruction* code
    int length
    int buffers
    Size widest  # item size
    Size cost
    bint whole_rows

ctypedef void (*Task)(void* job, Size first, Size last, char* scratch) noexcept nogil


cdef inline Size itemsize(int dtype) noexcept nogil:
    return (<const char*>b"\1\1\1\2\2\4\4\10\10\2\2\4\10\10\20")[dtype]

cdef inline bint is_integer(int dtype) noexcept nogil:
    return INT8 <= dtype <= UINT64

cdef inline bint is_unsigned(int dtype) noexcept nogil:
    return is_integer(dtype) and dtype % 2 == 0

cdef inline bint is_float(int dtype) noexcept nogil:
    return FLOAT16 <= dtype <= FLOAT64

cdef inline int get_working_dtype(int dtype) noexcept nogil:
    return FLOAT32 if dtype == FLOAT16 or dtype == BFLOAT16 else dtype

cdef inline bint integer_fits(int128 value, int dtype) noexcept nogil:
    cdef int128 limit = (<int128>1) << (8 * itemsize(dtype) - 1)
    return 0 <= value < 2 * limit if is_unsigned(dtype) else -limit <= value < limit

cdef inline Size ceil_divide(Size a, Size b) noexcept nogil:
    return (a - 1) // b + 1 if a > 0 else 0

cdef inline Size count_between(const Tensor* x, int first, int last) noexcept nogil:
    """The elements in axes first..last-1, or UNKNOWN. A size that overflows is unknown too."""
    cdef Size size = 1
    cdef bint known = True
    cdef int axis
    for axis in range(first, last):
        if x.shape[axis] == 0:
            return 0
        if x.shape[axis] < 0 or multiply_overflows(size, x.shape[axis], &size):
            known = False
    return size if known else UNKNOWN

cdef inline Size size_of(const Tensor* x) noexcept nogil:
    return count_between(x, 0, x.rank)

cdef inline bint is_known(const Tensor* x) noexcept nogil:
    cdef int axis
    for axis in range(x.rank):
        if x.shape[axis] < 0:
            return False
    return True


cdef inline bint is_contiguous(const Tensor* x) noexcept nogil:
    cdef Size stride = itemsize(x.dtype)
    cdef int axis
    for axis in range(x.rank - 1, -1, -1):
        if x.shape[axis] != 1 and x.strides[axis] != stride:
            return size_of(x) == 0
        stride *= x.shape[axis]
    return True

cdef inline bint is_same_shape(const Tensor* a, const Tensor* b) noexcept nogil:
    cdef int axis
    if a.rank != b.rank:
        return False
    for axis in range(a.rank):
        if a.shape[axis] != b.shape[axis]:
            return False
    return True

cdef inline Size broadcast_stride(const Tensor* x, int rank, int axis) noexcept nogil:
    axis -= rank - x.rank
    return x.strides[axis] if axis >= 0 and x.shape[axis] != 1 else 0

cdef inline Size clip_slice(Size size, Size* start, Size stop, Size step) noexcept nogil:
    """Python's rules: move `start` inside the axis and give the slice's length."""
    cdef Size low = -1 if step < 0 else 0, high = size + low
    start[0] = max(start[0] + size, low) if start[0] < 0 else min(start[0], high)
    stop = max(stop + size, low) if stop < 0 else min(stop, high)
    cdef Size span = stop - start[0] if step > 0 else start[0] - stop
    if absolute(step) == 1:
        return max(span, 0)
    return (span - 1) // absolute(step) + 1 if span > 0 else 0

cdef inline bint unify(Size* size, Size other) noexcept nogil:
    """Merge two sizes that must be equal, preferring a known one; False if they conflict."""
    if size[0] < 0 and other >= 0:
        size[0] = other
    return size[0] == other or size[0] < 0 or other < 0

cdef inline bint broadcasts_to(const Tensor* x, const Tensor* target) noexcept nogil:
    cdef int axis
    cdef Size size
    if x.rank > target.rank:
        return False
    for axis in range(x.rank):
        size = target.shape[target.rank - x.rank + axis]
        if x.shape[axis] != 1 and not unify(&size, x.shape[axis]):
            return False
    return True

cdef inline bint starts_with(const Tensor* x, const Tensor* head) noexcept nogil:
    cdef Size size
    cdef int axis
    for axis in range(head.rank):
        size = head.shape[axis]
        if axis >= x.rank or not unify(&size, x.shape[axis]):
            return False
    return True

cdef inline int check_sizes_known(Call* call) noexcept nogil:
    """After a shape rule that is not ours: with all values at hand, it must have given every size."""
    cdef Size index
    for index in range(call.input_count):
        if not call.inputs[index].data:
            return 0
    for index in range(call.output_count):
        if not is_known(call.outputs[index]):
            return fail(call, SHAPE_ERROR, "the shape rule must give all sizes, got %S", call.outputs[index])
    return 0


cdef inline void set_like(Tensor* out, const Tensor* x, int dtype) noexcept nogil:
    cdef int axis
    out.dtype, out.rank = dtype, x.rank
    for axis in range(x.rank):
        out.shape[axis] = x.shape[axis]

cdef inline void begin_call(Call* call, const Primitive* primitive, const char* name) noexcept nogil:
    call.primitive, call.name = primitive, name
    call.state, call.layout, call.scratch_blocks, call.error = NULL, NULL, NULL, NO_ERROR

cdef inline Block* block_of(char* memory) noexcept nogil:
    return <Block*>(memory - BLOCK_HEADER)

cdef inline void retain(char* memory) noexcept nogil:
    add_shared(&block_of(memory).references, 1)

cdef inline bint is_unique(char* memory) noexcept nogil:
    return load_shared(&block_of(memory).references) == 1


cdef class Kernel:
    cdef Primitive primitive
    # The loop that, after casts to its input types, is the whole op on one or two operands of this common dtype.
    cdef const Variant* exact[DTYPES]
    cdef Size largest_serial  # the most elements that this loop would not share among threads

# promotion.pxi
cdef int promote(int a, int b) noexcept nogil
# calls.pxi
cdef Size plan_output(Call* call, Tensor* out, const Tensor* layout) noexcept nogil
cdef char* allocate_output(Call* call, const Tensor* out, Size size) noexcept nogil
cdef char* scratch_alloc(Call* call, Size count, Size size) noexcept nogil
cdef void end_call(Call* call) noexcept nogil
cdef int fail_with(Call* call, object exception) noexcept
cdef int raise_error(Call* call) except -1
cdef object get_exception_type(int error)

# messages.pxi
cdef void describe_error(const Call* call, char* to, Size capacity) noexcept nogil
# memory.pxi
cdef int get_cache_index() noexcept nogil
cdef char* allocate(Size size) noexcept nogil
cdef void release(char* memory) noexcept nogil
# threads.pxi
cdef int64 read_clock() noexcept nogil
cdef bint is_worker() noexcept nogil
cdef Size thread_count() noexcept nogil
ctypedef void (*Waiting)(void* job) noexcept nogil
cdef int parallel_for(
    Call* call, Task task, void* job, Size count, Size work, Size scratch, Waiting waiting=*
) noexcept nogil
# strided_iter.pxi
cdef void iter_begin(StridedIter* iterator, const Tensor* x) noexcept nogil
cdef void iter_add_axis(StridedIter* iterator, Size size, Size stride) noexcept nogil
cdef void iter_add_axes(StridedIter* iterator, const Tensor* x, int first, int last) noexcept nogil
cdef void iter_broadcast(StridedIter* iterator, const Tensor* x, const Tensor* target) noexcept nogil
cdef Size iter_get_offset(const StridedIter* iterator, Size index) noexcept nogil
cdef char* iter_find_run(const StridedIter* iterator, char* data, Size start, Size count) noexcept nogil
cdef void iter_copy(
    const StridedIter* iterator, char* data, Size start, Size count, char* flat, bint gather
) noexcept nogil
# interpreter.pxi
cdef Size count_tiles(const Program* program, const StridedIter* operands, Size rows, Size columns) noexcept nogil
cdef Size find_shortest_run(const StridedIter* operands, Size count, Size size) noexcept nogil
cdef int run_program(
    Call* call, const Program* program, const StridedIter* operands, Size rows, Size columns
) noexcept nogil
# copies.pxi
cdef void sort_axes(const Tensor* x, int* order) noexcept nogil
cdef int copy_tensor(Call* call, const Tensor* to, const Tensor* source) noexcept nogil
cdef char* make_contiguous(Call* call, const Tensor* x, int dtype) noexcept nogil
# functions.pxi
cdef ElementwiseFunction* define_function(str name, int arity, int cost) except NULL
cdef const ElementwiseFunction* find_function(str name) except NULL
