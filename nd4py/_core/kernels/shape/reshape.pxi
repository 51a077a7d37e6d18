# Views that keep every element: reshapes, transposes and broadcasts.

cdef int view_same(Call* call) noexcept nogil:
    call.outputs[0].data = call.inputs[0].data
    memcpy(call.outputs[0].strides, call.inputs[0].strides, call.inputs[0].rank * sizeof(Size))
    return 1


cdef int copy_flat(Call* call, const Tensor* out, const Tensor* x) noexcept nogil:
    """Copy x in row-major order into a contiguous tensor of any shape."""
    cdef Size strides[MAX_RANK]
    cdef Tensor to = Tensor(out.data, x.shape, &strides[0], x.rank, out.dtype)
    return -1 if plan_output(call, &to, NULL) < 0 else copy_tensor(call, &to, x)


cdef int read_shape(Call* call, const Attr* shape, Size least) noexcept nogil:
    cdef Tensor* out = call.outputs[0]
    cdef Size axis
    if check_rank(call, shape.count) < 0:
        return -1
    out.dtype, out.rank = call.inputs[0].dtype, shape.count
    for axis in range(shape.count):
        out.shape[axis] = shape.items[axis]
        if out.shape[axis] < least:
            return fail(call, SHAPE_ERROR, "shape must not have negative sizes, got %L", shape)
    return 0


cdef int view_reshape(Call* call) noexcept nogil:
    """A view exists if each new axis lies within one evenly strided run of the old axes."""
    cdef Tensor* x = call.inputs[0]
    cdef Tensor* out = call.outputs[0]
    cdef StridedIter iterator
    cdef int axis
    out.data = x.data
    if is_contiguous(x):
        return -1 if plan_output(call, out, NULL) < 0 else 1
    iter_add_axes(&iterator, x, 0, x.rank)
    cdef int run = iterator.rank - 1
    for axis in range(out.rank - 1, -1, -1):
        if iterator.shape[run] == 1 and run:
            run -= 1
        if iterator.shape[run] % out.shape[axis]:
            return 0
        out.strides[axis] = iterator.strides[run]
        iterator.shape[run] //= out.shape[axis]
        iterator.strides[run] *= out.shape[axis]
    return 1


cdef int execute_reshape(Call* call) noexcept nogil:
    return copy_flat(call, call.outputs[0], call.inputs[0])


cdef int infer_reshape(Call* call) noexcept nogil:
    cdef Tensor* x = call.inputs[0]
    cdef Tensor* out = call.outputs[0]
    cdef Size known = 1, symbol = 0
    cdef int axis, free = -1
    if read_shape(call, &call.attrs[0], -1) < 0:
        return -1
    for axis in range(out.rank):
        if out.shape[axis] == -1:
            if free >= 0:
                return fail(call, SHAPE_ERROR, "shape may have one -1, got %L", &call.attrs[0])
            free, out.shape[axis] = axis, 1
    for axis in range(x.rank):
        if x.shape[axis] >= 0:
            known *= x.shape[axis]
        else:
            symbol = UNKNOWN if symbol else x.shape[axis]
    cdef Size wanted = size_of(out), size = size_of(x)
    if wanted < 0 or (free >= 0 and wanted == 0) or (
        size >= 0 and (size % wanted != 0 if free >= 0 else size != wanted)
    ):
        return fail(call, SHAPE_ERROR, "shape must hold exactly the elements of %S, got %L", x, &call.attrs[0])
    if free >= 0:
        out.shape[free] = size // wanted if size >= 0 else symbol if known == wanted else UNKNOWN
    return 0


cdef Tensor* reverse_axes(TensorStorage* storage, const Tensor* x) noexcept nogil:
    cdef Tensor* result = alias(storage, x)
    cdef int axis
    for axis in range(x.rank):
        result.shape[axis], result.strides[axis] = x.shape[x.rank - 1 - axis], x.strides[x.rank - 1 - axis]
    return result


cdef int view_by_columns(Call* call) noexcept nogil:
    """A column-major reshape is a row-major one between the transposes."""
    cdef TensorStorage storages[3]
    cdef Tensor* pair[2]
    cdef Tensor* out = call.outputs[0]
    cdef Call turned = call[0]
    if plan_output(call, out, NULL) < 0:
        return -1
    pair[0], pair[1] = reverse_axes(&storages[0], call.inputs[0]), reverse_axes(&storages[1], out)
    turned.inputs, turned.outputs = &pair[0], &pair[1]
    cdef int viewed = view_reshape(&turned)
    out.data = pair[1].data
    memcpy(out.strides, reverse_axes(&storages[2], pair[1]).strides, out.rank * sizeof(Size))
    return viewed


cdef int execute_reshape_in_order(Call* call) noexcept nogil:
    cdef TensorStorage storages[3]
    if not call.attrs[2].value:
        return execute_reshape(call)
    cdef Tensor* to = reverse_axes(&storages[0], call.outputs[0])
    cdef Tensor* source = alias(&storages[1], to)
    source.data = make_contiguous(call, reverse_axes(&storages[2], call.inputs[0]), to.dtype)
    return -1 if not source.data or plan_output(call, source, NULL) < 0 else copy_tensor(call, to, source)


cdef int view_reshape_unless_copied(Call* call) noexcept nogil:
    cdef const Attr* copy = &call.attrs[1]
    cdef int viewed = 0
    if not (copy.count >= 0 and copy.value):
        viewed = view_by_columns(call) if call.attrs[2].value else view_reshape(call)
    if viewed == 0 and copy.count >= 0 and not copy.value:
        return fail(call, VALUE_ERROR, "copy is False, but no view of x has shape %S", call.outputs[0])
    return viewed


cdef int infer_reshape_like(Call* call) noexcept nogil:
    cdef Size size = size_of(call.inputs[0])
    if not unify(&size, size_of(call.inputs[1])):
        return fail(call, SHAPE_ERROR, "the sizes must be equal, got %S and %S", call.inputs[0], call.inputs[1])
    set_like(call.outputs[0], call.inputs[1], call.inputs[0].dtype)
    return 0


cdef int infer_expand_dims(Call* call) noexcept nogil:
    cdef Tensor* x = call.inputs[0]
    cdef Tensor* out = call.outputs[0]
    cdef int axis, taken = 0
    if check_rank(call, x.rank + call.attrs[0].count) < 0:
        return -1
    cdef int64 mask = axis_mask(call, &call.attrs[0], x.rank + call.attrs[0].count)
    if mask < 0:
        return -1
    out.dtype, out.rank = x.dtype, x.rank + call.attrs[0].count
    for axis in range(out.rank):
        out.shape[axis] = 1 if mask >> axis & 1 else x.shape[taken]
        taken += not mask >> axis & 1
    return 0


cdef int infer_squeeze(Call* call) noexcept nogil:
    cdef Tensor* x = call.inputs[0]
    cdef Tensor* out = call.outputs[0]
    cdef int64 mask = axis_mask(call, &call.attrs[0], x.rank)
    cdef bint every = call.attrs[0].count < 0
    cdef int axis
    if mask < 0:
        return -1
    out.dtype, out.rank = x.dtype, 0
    for axis in range(x.rank):
        if every and x.shape[axis] < 0:
            return fail(call, SHAPE_ERROR, "axis must be given while sizes are unknown, got shape %S", x)
        if not mask >> axis & 1 or (every and x.shape[axis] != 1):
            append_axes(out, x, axis, axis + 1)
        elif x.shape[axis] >= 0 and x.shape[axis] != 1:
            return fail(call, SHAPE_ERROR, "axis %d must have size 1, got shape %S", axis, x)
    return 0


cdef int infer_merge_axes(Call* call) noexcept nogil:
    """Each axis of the result stands for as many of x's as attribute 0 says."""
    cdef Tensor* x = call.inputs[0]
    cdef Tensor* out = call.outputs[0]
    cdef const Attr* counts = &call.attrs[0]
    cdef int axis, end, first = 0
    if check_rank(call, counts.count) < 0:
        return -1
    out.dtype, out.rank = x.dtype, counts.count
    for axis in range(out.rank):
        if not 0 <= counts.items[axis] <= x.rank - first:
            first = -1
            break
        end = first + counts.items[axis]
        out.shape[axis] = x.shape[first] if end == first + 1 else count_between(x, first, end)
        first = end
    if first != x.rank:
        return fail(call, SHAPE_ERROR, "counts must add up to the dimensions of shape %S, got %L", x, counts)
    return 0


# diagonal(x, offset) views a diagonal of the last two axes as the last one.

cdef int infer_diagonal(Call* call) noexcept nogil:
    cdef Tensor* x = call.inputs[0]
    cdef Tensor* out = call.outputs[0]
    cdef int64 offset = max(call.attrs[0].value, -LARGEST)
    if check_axis(call, -2, x.rank) < 0:
        return -1
    cdef Size rows = x.shape[x.rank - 2], columns = x.shape[x.rank - 1]
    set_like(out, x, x.dtype)
    out.rank -= 1
    if rows >= 0 and columns >= 0:
        out.shape[out.rank - 1] = max(0, min(rows + min(offset, 0), columns - max(offset, 0)))
    elif rows != columns or offset:
        out.shape[out.rank - 1] = UNKNOWN
    return 0


cdef int view_diagonal(Call* call) noexcept nogil:
    cdef Tensor* x = call.inputs[0]
    cdef Tensor* out = call.outputs[0]
    cdef int64 offset = call.attrs[0].value if size_of(out) else 0
    memcpy(out.strides, x.strides, out.rank * sizeof(Size))
    out.strides[out.rank - 1] += x.strides[out.rank]
    out.data = x.data + absolute(offset) * x.strides[out.rank - (offset < 0)]
    return 1


cdef inline int source_axis(const Attr* axes, int rank, int axis) noexcept nogil:
    return rank - 1 - axis if axes.count < 0 else (axes.items[axis] + rank) % rank


cdef int infer_transpose(Call* call) noexcept nogil:
    cdef Tensor* x = call.inputs[0]
    cdef const Attr* axes = &call.attrs[0]
    cdef int axis
    if axes.count >= 0 and axes.count != x.rank:
        return fail(call, SHAPE_ERROR, "axes must name each axis of shape %S once, got %L", x, axes)
    if axis_mask(call, axes, x.rank) < 0:
        return -1
    call.outputs[0].dtype, call.outputs[0].rank = x.dtype, x.rank
    for axis in range(x.rank):
        call.outputs[0].shape[axis] = x.shape[source_axis(axes, x.rank, axis)]
    return 0


cdef int view_transpose(Call* call) noexcept nogil:
    cdef Tensor* x = call.inputs[0]
    cdef int axis
    call.outputs[0].data = x.data
    for axis in range(x.rank):
        call.outputs[0].strides[axis] = x.strides[source_axis(&call.attrs[0], x.rank, axis)]
    return 1


cdef int check_broadcast(Call* call) noexcept nogil:
    if not broadcasts_to(call.inputs[0], call.outputs[0]):
        return fail(call, SHAPE_ERROR, "x must broadcast to shape %S, got %S", call.outputs[0], call.inputs[0])
    return 0


cdef int infer_broadcast_to(Call* call) noexcept nogil:
    return -1 if read_shape(call, &call.attrs[0], 0) < 0 else check_broadcast(call)


cdef int infer_broadcast_like(Call* call) noexcept nogil:
    set_like(call.outputs[0], call.inputs[1], call.inputs[0].dtype)
    return check_broadcast(call)


cdef int view_broadcast(Call* call) noexcept nogil:
    cdef Tensor* x = call.inputs[0]
    cdef Tensor* out = call.outputs[0]
    cdef int axis
    if plan_output(call, out, NULL) < 0:  # even a view must have a size that fits
        return -1
    out.data = x.data
    for axis in range(out.rank):
        out.strides[axis] = broadcast_stride(x, out.rank, axis)
    return 1


# template(sources, dims) is a shape token: it serves wherever only a shape is read. `dims` holds two numbers per
# axis: a source and one of its axes, or -1 and a size.

cdef int infer_template(Call* call) noexcept nogil:
    cdef const int64* dims = call.attrs[0].items
    cdef Tensor* out = call.outputs[0]
    cdef int axis
    if check_rank(call, call.attrs[0].count // 2) < 0:
        return -1
    out.dtype, out.rank = BOOL, call.attrs[0].count // 2
    for axis in range(out.rank):
        if dims[2 * axis + 1] < 0 or dims[2 * axis] >= call.input_count or (
            dims[2 * axis] >= 0 and dims[2 * axis + 1] >= call.inputs[dims[2 * axis]].rank
        ):
            return fail(call, SHAPE_ERROR, "dims must be sizes, or axes of the sources, got %L", &call.attrs[0])
        out.shape[axis] = dims[2 * axis + 1]
        if dims[2 * axis] >= 0:
            out.shape[axis] = call.inputs[dims[2 * axis]].shape[dims[2 * axis + 1]]
    return 0


cdef int infer_extent(Call* call) noexcept nogil:
    """A shape token for a vector whose length is the integer in input 0, for the op that attribute 0 names."""
    cdef Tensor* x = call.inputs[0]
    cdef Tensor* out = call.outputs[0]
    call.name = call.attrs[0].text
    if x.rank or not is_integer(x.dtype):
        return fail(call, DTYPE_ERROR, "a size must be one integer, got %D of shape %S", x.dtype, x)
    out.dtype, out.rank, out.shape[0] = BOOL, 1, UNKNOWN
    if x.data:
        out.shape[0] = <Size>read_integer(x.data, x.dtype)
        if out.shape[0] < 0:
            return fail(call, SHAPE_ERROR, "a size must not be negative, got %d", out.shape[0])
    return 0


cdef int view_template(Call* call) noexcept nogil:
    call.outputs[0].data = call.inputs[0].data
    memset(call.outputs[0].strides, 0, call.outputs[0].rank * sizeof(Size))
    return 1


define("reshape", infer_reshape, execute_reshape_in_order, view_reshape_unless_copied)
define("reshape_like", infer_reshape_like, execute_reshape, view_reshape)
define("expand_dims", infer_expand_dims, execute_reshape, view_reshape)
define("squeeze", infer_squeeze, execute_reshape, view_reshape)
define("merge_axes", infer_merge_axes, execute_reshape, view_reshape)
define("diagonal", infer_diagonal, NULL, view_diagonal, READ_ONLY_VIEW)
define("transpose", infer_transpose, NULL, view_transpose)
define("broadcast_to", infer_broadcast_to, NULL, view_broadcast, READ_ONLY_VIEW)
define("broadcast_like", infer_broadcast_like, NULL, view_broadcast, READ_ONLY_VIEW)
define("template", infer_template, NULL, view_template, READ_ONLY_VIEW)
define("extent", infer_extent, NULL, view_template, READ_ONLY_VIEW | READS_VALUES)
