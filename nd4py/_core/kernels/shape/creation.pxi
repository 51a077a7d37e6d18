# Arrays made from a few numbers: ranges, grids and sizes.

cdef struct Ramp:
    Size length
    bint exact  # the elements are computed as integers
    double start
    double step
    uint64 first
    uint64 stride
    Tensor* out

cdef const char* RANGE_ARGUMENTS[3]
RANGE_ARGUMENTS[:] = ["start", "stop", "step"]


cdef double read_real(const Tensor* x) noexcept nogil:
    cdef double value
    loops.casts[x.dtype][FLOAT64](1, <char*>&value, x.data, NULL, NULL)
    return value


cdef int measure_integer_range(Call* call, Ramp* ramp, int dtype) noexcept nogil:
    cdef int128 start = read_integer(call.inputs[0].data, call.inputs[0].dtype)
    cdef int128 span = read_integer(call.inputs[1].data, call.inputs[1].dtype) - start
    cdef int128 step = read_integer(call.inputs[2].data, call.inputs[2].dtype)
    cdef int128 length = 0
    if span != 0 and (span > 0) == (step > 0):
        length = (span - (1 if step > 0 else -1)) // step + 1
    if length > LARGEST:
        return fail(call, SHAPE_ERROR, "the length must fit 64 bits, got %g", bits64(<double>length))
    cdef int128 last = start + (length - 1) * step
    ramp.length, ramp.first, ramp.stride = <Size>length, <uint64>start, <uint64>step
    ramp.exact = is_integer(dtype)
    if ramp.exact and length and not (integer_fits(start, dtype) and integer_fits(last, dtype)):
        return fail(call, OVERFLOW_ERROR, "the values must fit %D, got %d to %d", dtype, start, last)
    return 0


cdef int measure_real_range(Call* call, Ramp* ramp, int common, int dtype) noexcept nogil:
    cdef double stop = read_real(call.inputs[1]), steps = (stop - ramp.start) / ramp.step
    if get_working_dtype(common) == FLOAT32:  # as TensorFlow and NumPy count for float32 bounds
        steps = <float32>(<float32>(stop - ramp.start) / <float32>ramp.step)
    if steps >= <double>LARGEST:
        return fail(call, SHAPE_ERROR, "the length must fit 64 bits, got %g", bits64(steps))
    ramp.exact, ramp.length = False, 0
    if stop != ramp.start and (stop > ramp.start) == (ramp.step > 0):
        ramp.length = max(1, <Size>math.ceil(steps))  # a huge step may round `steps` to 0
    cdef double last = ramp.start + (ramp.length - 1) * ramp.step
    if is_integer(dtype) and ramp.length and not (
        max(math.fabs(ramp.start), math.fabs(last)) < 1e20
        and integer_fits(<int128>ramp.start, dtype) and integer_fits(<int128>last, dtype)
    ):
        return fail(
            call, OVERFLOW_ERROR, "the values must fit %D, got %g to %g", dtype, bits64(ramp.start), bits64(last)
        )
    return 0


cdef int infer_range(Call* call) noexcept nogil:
    cdef Tensor* out = call.outputs[0]
    cdef Tensor* x
    cdef const char* name
    cdef int index, common = BOOL
    cdef bint known = True, whole = True
    for index in range(3):
        x = call.inputs[index]
        name = RANGE_ARGUMENTS[index]
        if x.rank:
            return fail(call, SHAPE_ERROR, "%s must be a scalar, got shape %S", name, x)
        if x.dtype >= COMPLEX64:
            return fail(call, DTYPE_ERROR, "%s must be a real number, got %D", name, x.dtype)
        if x.data and not math.isfinite(read_real(x)):
            return fail(call, VALUE_ERROR, "%s must be finite, got %g", name, bits64(read_real(x)))
        common, known, whole = promote(common, x.dtype), known and x.data != NULL, whole and x.dtype <= UINT64
    if x.data and read_real(x) == 0:
        return fail(call, VALUE_ERROR, "step must not be zero, got 0")
    out.dtype = call.attrs[0].value if call.attrs[0].value >= 0 else common if common != BOOL else INT64
    out.rank, out.shape[0] = 1, UNKNOWN
    if out.dtype == BOOL:
        return fail(call, DTYPE_ERROR, "dtype must be a number type, got bool")
    if not known:
        return 0
    cdef Ramp* ramp = <Ramp*>scratch_alloc(call, 1, sizeof(Ramp))
    if not ramp:
        return -1
    ramp.start, ramp.step = read_real(call.inputs[0]), read_real(call.inputs[2])
    if whole:
        measure_integer_range(call, ramp, out.dtype)
    else:
        measure_real_range(call, ramp, common, out.dtype)
    out.shape[0], call.state = ramp.length, ramp
    return -1 if call.error else 0


cdef void count_up(uint64 value, uint64 step, uint64[::1] out) noexcept nogil:
    cdef Size i
    for i in range(out.shape[0]):
        out[i] = value
        value += step


cdef void fill_range(void* job, Size first, Size last, char* _scratch) noexcept nogil:
    cdef const Ramp* ramp = <const Ramp*>job
    cdef uint64 wide[TILE]
    cdef int dtype = ramp.out.dtype
    cdef int source = INT64 if ramp.exact else FLOAT64
    cdef Size count
    cdef char* out
    cdef uint64* values
    while first < last:
        count, out = min(last - first, TILE), ramp.out.data + first * itemsize(dtype)
        values = <uint64*>out if dtype == source else &wide[0]
        if ramp.exact:
            count_up(ramp.first + first * ramp.stride, ramp.stride, as_memoryview(values, count))
        else:
            loops.ramp(<double*>values, first, count, ramp.start, ramp.step)
        if dtype != source:
            loops.casts[source][dtype](count, out, <char*>wide, NULL, NULL)
        first += count


cdef int execute_range(Call* call) noexcept nogil:
    cdef Ramp* ramp = <Ramp*>call.state
    ramp.out = call.outputs[0]
    return parallel_for(call, fill_range, ramp, ramp.length, 1, 0)


cdef inline int grid_axis(Call* call, Size index) noexcept nogil:
    return 1 - index if call.attrs[0].value and call.input_count > 1 and index < 2 else index


cdef int infer_meshgrid(Call* call) noexcept nogil:
    cdef Tensor* grid = call.outputs[0]
    cdef Tensor* x
    cdef Size index
    if check_rank(call, call.input_count) < 0:
        return -1
    grid.rank = call.input_count
    for index in range(call.input_count):
        x = call.inputs[index]
        grid.shape[grid_axis(call, index)] = x.shape[0] if x.rank == 1 else size_of(x)
    for index in range(call.input_count):
        set_like(call.outputs[index], grid, call.inputs[index].dtype)
    return 0


cdef int execute_meshgrid(Call* call) noexcept nogil:
    cdef TensorStorage storage
    cdef Tensor* line
    cdef Size index
    cdef int axis
    for index in range(call.input_count):
        line = make_flat(call, &storage, call.inputs[index])
        if not line:
            return -1
        line.rank = call.input_count - grid_axis(call, index)
        for axis in range(1, line.rank):
            line.shape[axis], line.strides[axis] = 1, 0
        if copy_tensor(call, call.outputs[index], line) < 0:
            return -1
    return 0


# size(x, axis, dtype) is the number of elements in some axes, for when a graph does not know it.

cdef int infer_size(Call* call) noexcept nogil:
    call.outputs[0].dtype, call.outputs[0].rank = call.attrs[1].value, 0
    return -1 if axis_mask(call, &call.attrs[0], call.inputs[0].rank) < 0 else 0


cdef int execute_size(Call* call) noexcept nogil:
    cdef Tensor* x = call.inputs[0]
    cdef int64 size = 1, mask = axis_mask(call, &call.attrs[0], x.rank)
    cdef int axis
    for axis in range(x.rank):
        size *= x.shape[axis] if mask >> axis & 1 else 1
    loops.casts[INT64][call.outputs[0].dtype](1, call.outputs[0].data, <char*>&size, NULL, NULL)
    return 0


define("range", infer_range, execute_range, NULL, READS_VALUES)
define("meshgrid", infer_meshgrid, execute_meshgrid).count_outputs = count_inputs
define("size", infer_size, execute_size)
