# Element-wise primitives: one shape rule, one dtype rule and one driver for all functions.

from nd4py._core.dtypes import BY_CODE, CODES

cdef enum:
    NONTEMPORAL_BYTES = 512
    BROADCAST_BYTES = 4096  # of the copies of a scalar operand
    SHORT_ROW_BYTES = 128  # below which gathering rows into tiles beats a call of the loop for each

cdef struct Signatures:
    int arity
    int cost
    int first_promoted  # a condition before it keeps its own type
    bint checks_exponent
    bint compares
    const Variant* variants[DTYPES]  # by the promoted type of the inputs
    int outputs[DTYPES]

cdef struct ContiguousArgs:
    Loop loop
    char* data[4]  # the output, then the inputs
    Size sizes[4]  # 0 for a scalar, whose data are `run` copies of it
    Size run

cdef struct RowArgs:
    ContiguousArgs row
    Size columns
    int rank
    Size shape[MAX_RANK]  # of the axes outside a row, from the inside out
    Size strides[MAX_RANK][4]


# No type holds both int64 and uint64, so comparisons between them go through their order.

cdef inline int8 op_order__signed(int64 a, uint64 b) noexcept nogil:
    return -1 if a < 0 or <uint64>a < b else <uint64>a > b


cdef inline int8 op_order__unsigned(uint64 a, int64 b) noexcept nogil:
    return -op_order__signed(b, a)


cdef const ElementwiseFunction* ORDER = define_function("order", 2, 1)


cdef inline int promote_inputs(const Signatures* rule, Tensor** inputs) noexcept nogil:
    cdef int index, dtype = inputs[rule.arity - 1].dtype
    for index in range(rule.first_promoted, rule.arity - 1):
        if inputs[index].dtype != dtype:
            dtype = promote(dtype, inputs[index].dtype)
    return dtype


cdef inline bint compares_mixed_signs(const Signatures* rule, int a, int b) noexcept nogil:
    return rule.compares and a != b and is_integer(a) and is_integer(b) and promote(a, b) == FLOAT64


cdef int fail_to_broadcast(Call* call) noexcept nogil:
    if call.input_count == 2:
        return fail(
            call, SHAPE_ERROR, "the shapes must broadcast together, got %S and %S",
            call.inputs[0], call.inputs[1]
        )
    return fail(
        call, SHAPE_ERROR, "the shapes must broadcast together, got %S, %S and %S",
        call.inputs[0], call.inputs[1], call.inputs[2]
    )


cdef inline void choose_layout(Call* call) noexcept nogil:
    """As in NumPy, a result follows the axis order of its inputs unless one is row-major."""
    cdef Tensor* x
    cdef Size index
    cdef int axis
    for index in range(call.input_count):
        x = call.inputs[index]
        if x.data and is_same_shape(x, call.outputs[0]):
            if is_contiguous(x):
                call.layout = NULL
                return
            for axis in range(x.rank):
                if x.strides[axis] == 0 and x.shape[axis] != 1:
                    break
            else:
                call.layout = call.layout if call.layout else x


cdef int infer_elementwise(Call* call) noexcept nogil:
    cdef const Signatures* rule = <const Signatures*>call.primitive.data
    cdef Tensor* out = call.outputs[0]
    cdef int index, dtype = promote_inputs(rule, call.inputs)
    if not rule.variants[dtype]:
        if call.inputs[0].dtype != call.inputs[rule.arity - 1].dtype:
            return fail(
                call, DTYPE_ERROR, "is not defined for %D, the common type of %D and %D", dtype,
                call.inputs[0].dtype, call.inputs[rule.arity - 1].dtype
            )
        return fail(call, DTYPE_ERROR, "is not defined for %D; cast with astype first", dtype)
    out.dtype, out.rank = rule.outputs[dtype], 0
    for index in range(rule.arity):
        out.rank = max(out.rank, call.inputs[index].rank)
    for index in range(out.rank):
        out.shape[index] = 1
    for index in range(rule.arity):
        if not broadcast_into(out.shape, out.rank, call.inputs[index], call.inputs[index].rank):
            return fail_to_broadcast(call)
    if out.rank > 1:
        choose_layout(call)
    return 0


cdef void run_contiguous(void* job, Size first, Size last, char* _scratch) noexcept nogil:
    cdef ContiguousArgs* c = <ContiguousArgs*>job
    cdef Size count
    while first < last:
        count = min(last - first, c.run)
        c.loop(
            count, c.data[0] + first * c.sizes[0], c.data[1] + first * c.sizes[1],
            c.data[2] + first * c.sizes[2], c.data[3] + first * c.sizes[3]
        )
        first += count


cdef void run_nontemporal(void* job, Size first, Size last, char* scratch) noexcept nogil:
    """In pieces so short that the reads of one overlap the writes of the last."""
    cdef ContiguousArgs* c = <ContiguousArgs*>job
    cdef Size count, size = c.sizes[0]
    while first < last:
        count = min(last - first, c.run, (NONTEMPORAL_BYTES - <Size>(<size_t>(c.data[0] + first * size) % 64)) // size)
        c.loop(
            count, scratch, c.data[1] + first * c.sizes[1], c.data[2] + first * c.sizes[2],
            c.data[3] + first * c.sizes[3]
        )
        loops.store_nontemporal(c.data[0] + first * size, scratch, count * size)
        first += count
    store_fence()


cdef void run_rows(void* job, Size first, Size last, char* _scratch) noexcept nogil:
    cdef const RowArgs* r = <const RowArgs*>job
    cdef ContiguousArgs row
    cdef Size rest, place, count
    cdef int axis, index
    while first < last:
        row, rest = r.row, first
        for axis in range(r.rank):
            place, rest = rest % r.shape[axis], rest // r.shape[axis]
            for index in range(4):
                row.data[index] += place * r.strides[axis][index]
        count = min(last - first, r.shape[0] - first % r.shape[0])
        for _ in range(count):
            run_contiguous(&row, 0, r.columns, NULL)
            for index in range(4):
                row.data[index] += r.strides[0][index]
        first += count


cdef inline bint has_direct_rows(const Tensor* x, const Tensor* out) noexcept nogil:
    """Whether the loop can take each row of x, as broadcast to `out`, where it lies."""
    return (
        out.rank > 1 and out.shape[out.rank - 1] * itemsize(x.dtype) >= SHORT_ROW_BYTES
        and broadcast_stride(x, out.rank, out.rank - 1) == itemsize(x.dtype)
    )


cdef int apply_by_rows(
    Call* call, const ContiguousArgs* row, int arity, int cost, Tensor** inputs, const Tensor* out
) noexcept nogil:
    cdef RowArgs r
    cdef int axis, index
    r.row, r.columns, r.rank = row[0], out.shape[out.rank - 1], out.rank - 1
    for axis in range(r.rank):
        r.shape[axis], r.strides[axis][0] = out.shape[r.rank - 1 - axis], out.strides[r.rank - 1 - axis]
        for index in range(3):
            r.strides[axis][index + 1] = (
                broadcast_stride(inputs[index], out.rank, r.rank - 1 - axis) if index < arity else 0
            )
    return parallel_for(call, run_rows, &r, count_between(out, 0, r.rank), r.columns * cost, 0)


cdef inline int emit(
    Instruction* code, Program* program, int first, Loop loop, int dtype, int operand
) noexcept nogil:
    """Append a LOAD, or with a `loop` an APPLY, and give its index."""
    cdef int index = program.length
    code[index] = Instruction(
        APPLY if loop else LOAD, False, first, first, first, operand, index, itemsize(dtype), <void*>loop
    )
    program.length = program.buffers = index + 1
    program.widest = max(program.widest, itemsize(dtype))
    return index


cdef int apply_tiled(
    Call* call, const Variant* variant, int arity, int cost, Tensor** inputs, const Tensor* out
) noexcept nogil:
    cdef StridedIter operands[4]
    cdef Instruction code[8]
    cdef Program program = Program(&code[0], 0, 0, 1, cost, False)
    cdef int order[MAX_RANK]
    cdef int values[3]
    cdef int index, place, axis, own
    cdef const Tensor* x
    sort_axes(out, order)
    for index in range(arity + 1):
        x = inputs[index] if index < arity else <Tensor*>out
        iter_begin(&operands[index], x)
        for place in range(out.rank):
            axis = order[place]
            iter_add_axis(&operands[index], out.shape[axis], broadcast_stride(x, out.rank, axis))
    for index in range(arity):
        own = variant.inputs[index]
        values[index] = emit(code, &program, 0, NULL, inputs[index].dtype, index)
        if inputs[index].dtype != own:
            values[index] = emit(code, &program, values[index], loops.casts[inputs[index].dtype][own], own, -1)
    place = emit(code, &program, 0, variant.loop, variant.output, -1)
    code[place].a, code[place].b, code[place].c = values[0], values[arity // 2], values[arity - 1]
    if out.dtype != variant.output:
        place = emit(code, &program, place, loops.casts[variant.output][out.dtype], out.dtype, -1)
    code[place].operand = arity
    cdef Size size = size_of(out), columns = find_shortest_run(operands, arity + 1, size)
    return run_program(call, &program, operands, size // columns, columns)


cdef inline int apply_variant(
    Call* call, const Variant* variant, int arity, int cost, Tensor** inputs, const Tensor* out
) noexcept nogil:
    """Call the loop directly if the operands, or their rows, are contiguous or scalars, and of its types; else tile."""
    cdef char stack[3 * BROADCAST_BYTES + 64]
    cdef char* repeated = &stack[-<size_t>stack % 64]
    cdef ContiguousArgs job
    cdef Size size = size_of(out), width
    cdef bint direct = out.dtype == variant.output and is_contiguous(out)
    cdef bint by_rows = out.dtype == variant.output and has_direct_rows(out, out)
    cdef const Tensor* x
    cdef int index
    if size == 0:
        return 0
    memset(&job, 0, sizeof(job))
    job.loop, job.run, job.data[0], job.sizes[0] = variant.loop, size, out.data, itemsize(out.dtype)
    for index in range(arity):
        x = inputs[index]
        width = itemsize(x.dtype)
        job.data[index + 1], job.sizes[index + 1] = x.data, width
        if not (direct or by_rows) or x.dtype != variant.inputs[index]:
            direct = by_rows = False
        elif size_of(x) == 1 < size:
            job.data[index + 1], job.sizes[index + 1] = repeated + index * BROADCAST_BYTES, 0
            job.run = min(job.run, BROADCAST_BYTES // width)
            loops.copies[width](Matrix(job.data[index + 1], 0, width), Matrix(x.data, 0, 0), 1, job.run)
        else:
            direct, by_rows = direct and size_of(x) == size and is_contiguous(x), by_rows and has_direct_rows(x, out)
    if arity == 2 and job.sizes[2] == 0:
        job.data[3] = <char*><size_t>UNIFORM
    width = job.sizes[0] + job.sizes[1] + job.sizes[2] + job.sizes[3]
    if by_rows and not direct and out.shape[out.rank - 1] * cost <= TASK_WORK and not prefers_nontemporal(width * size):
        return apply_by_rows(call, &job, arity, cost, inputs, out)
    if not direct:
        return apply_tiled(call, variant, arity, cost, inputs, out)
    if size * cost < 2 * TASK_WORK:
        run_contiguous(&job, 0, size, NULL)
        return 0
    if cost <= 2 and prefers_nontemporal(width * size) and out.data not in (job.data[1], job.data[2], job.data[3]):
        return parallel_for(call, run_nontemporal, &job, size, cost, NONTEMPORAL_BYTES)
    return parallel_for(call, run_contiguous, &job, size, cost, 0)


cdef int compare_mixed_signs(Call* call, const Signatures* rule) noexcept nogil:
    cdef TensorStorage storage
    cdef int8 zero = 0
    cdef Tensor origin = Tensor(<char*>&zero, NULL, NULL, 0, INT8)
    cdef Tensor* pair[2]
    cdef const Variant* order = &ORDER.variants[UINT64 if call.inputs[1].dtype == UINT64 else INT64]
    pair[0], pair[1] = new_temporary(call, &storage, call.outputs[0], INT8), &origin
    if not pair[0] or apply_variant(call, order, 2, 1, call.inputs, pair[0]) < 0:
        return -1
    return apply_variant(call, rule.variants[INT8], 2, 1, pair, call.outputs[0])


cdef int execute_elementwise(Call* call) noexcept nogil:
    cdef const Signatures* rule = <const Signatures*>call.primitive.data
    cdef int dtype = promote_inputs(rule, call.inputs)
    cdef int128 lowest, highest
    if rule.checks_exponent and is_integer(dtype) and size_of(call.outputs[0]):
        if integer_bounds(call, call.inputs[1], &lowest, &highest) < 0:
            return -1
        if lowest < 0:
            return fail(call, VALUE_ERROR, "an integer's exponent must not be negative, got %d", lowest)
    if compares_mixed_signs(rule, call.inputs[0].dtype, call.inputs[rule.arity - 1].dtype):
        return compare_mixed_signs(call, rule)
    return apply_variant(call, rule.variants[dtype], rule.arity, rule.cost, call.inputs, call.outputs[0])


cdef class Elementwise(Kernel):
    """The primitive for the scalar function `op_<name>`.

    Inputs are promoted. A function that has only float loops takes integers as the smallest float
    that holds them, or as float64 with `integers_as_double`. `bools` is "widen" (compute as a
    number), "keep" (give bools back), "refuse", or the name of the function that stands in.
    `integers` names a function that stands in for integers.
    """

    cdef Signatures rule

    def __init__(self, str name, *, str bools="widen", str integers="", bint integers_as_double=False):
        cdef const ElementwiseFunction* function = find_function(name)
        cdef const Variant* variants = &function.variants[0]
        cdef bint only_bools = variants[BOOL].loop != NULL and variants[INT8].loop == NULL
        cdef const Variant* whole = &find_function(integers or name).variants[0]
        cdef const Variant* variant
        cdef int dtype, taken
        self.rule.arity, self.rule.cost = function.arity, function.cost
        self.rule.first_promoted = function.arity == 3 and variants[FLOAT64].inputs[0] == BOOL
        self.rule.checks_exponent = name == "pow"
        self.rule.compares = variants[INT64].loop != NULL and variants[INT64].output == BOOL
        for dtype in range(DTYPES):
            taken = BOOL if only_bools else dtype if variants[dtype].loop else max(dtype, INT8)
            if is_integer(taken) and not whole[taken].loop:
                taken = FLOAT64 if integers_as_double else promote(taken, FLOAT16)
            variant = &whole[taken] if is_integer(taken) else &variants[taken]
            if not variant.loop:
                variant = &variants[get_working_dtype(taken)]
            if variant.loop:
                self.rule.variants[dtype] = variant
                self.rule.outputs[dtype] = taken if variant.output == get_working_dtype(taken) else variant.output
        if bools == "refuse":
            self.rule.variants[BOOL] = NULL
        elif bools != "widen":
            self.rule.outputs[BOOL] = BOOL
            if bools != "keep":
                self.rule.variants[BOOL] = &find_function(bools).variants[BOOL]
        for dtype in range(DTYPES):
            variant = self.rule.variants[dtype]
            if (
                variant and function.arity < 3 and variant.output == self.rule.outputs[dtype]
                and not (self.rule.checks_exponent and is_integer(dtype))
            ):
                self.exact[dtype] = variant
        self.largest_serial = 2 * TASK_WORK // function.cost
        cdef int flags = ELEMENTWISE | (COMPARES if self.rule.compares else 0)
        self.primitive = Primitive(infer_elementwise, NULL, execute_elementwise, NULL, 1, flags, &self.rule)

    @property
    def first_promoted(self) -> int:
        """-1 for a function of truth values, for which a tiny scalar must not be rounded to 0."""
        cdef const Variant* variant = self.rule.variants[FLOAT64]
        return -1 if variant and variant.inputs[self.rule.arity - 1] == BOOL else self.rule.first_promoted

    def find_loop(self, dtypes):
        """(loop, row loops, input types, output type, cost) for a fused kernel; None if no loop alone will do."""
        cdef list codes = [CODES[given] for given in dtypes]
        cdef int last = codes[len(codes) - 1], dtype = last
        for code in codes[self.rule.first_promoted:]:
            dtype = promote(dtype, code)
        if compares_mixed_signs(&self.rule, codes[0], last) or (self.rule.checks_exponent and is_integer(dtype)):
            return None
        cdef const Variant* variant = self.rule.variants[dtype]
        inputs = tuple([BY_CODE[variant.inputs[index]] for index in range(self.rule.arity)])
        row_loops = <size_t>variant.first_by_row, <size_t>variant.second_by_row
        return <size_t>variant.loop, row_loops, inputs, BY_CODE[variant.output], self.rule.cost


cdef int infer_cast(Call* call) noexcept nogil:
    cdef Tensor* x = call.inputs[0]
    cdef int dtype = call.attrs[0].value
    if dtype < 0:
        return fail(call, DTYPE_ERROR, "dtype must be a data type, got None")
    if x.dtype >= COMPLEX64 and BOOL < dtype < COMPLEX64:
        return fail(call, DTYPE_ERROR, "a cast from %D to %D would lose the imaginary part", x.dtype, dtype)
    set_like(call.outputs[0], x, dtype)
    choose_layout(call)
    return 0


cdef int view_cast(Call* call) noexcept nogil:
    return not call.attrs[1].value and call.inputs[0].dtype == call.outputs[0].dtype and view_same(call)


cdef int execute_cast(Call* call) noexcept nogil:
    cdef Tensor* x = call.inputs[0]
    cdef Tensor* out = call.outputs[0]
    cdef Variant cast
    if x.dtype == out.dtype or size_of(x) < TASK_WORK:
        return copy_tensor(call, out, x)
    cast.loop, cast.inputs[0], cast.output = loops.casts[x.dtype][out.dtype], x.dtype, out.dtype
    return apply_variant(call, &cast, 1, 1, call.inputs, out)


cdef int infer_copy(Call* call) noexcept nogil:
    set_like(call.outputs[0], call.inputs[0], call.inputs[0].dtype)
    choose_layout(call)
    return 0


define("copy", infer_copy, execute_cast)
define("astype", infer_cast, execute_cast, view_cast)
