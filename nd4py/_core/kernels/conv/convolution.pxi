# conv(x, w, bias), conv_transpose(y, w, like) and conv_filters(x, y, like): each is a gradient of the others.
# Attribute 6 is the number of groups. Filters are OIHW, or HWIO if the channels are last.

cdef inline int output_axis(const Window* s) noexcept nogil:
    return s.rank + 1 if s.channels_last else 0


cdef inline int input_axis(const Window* s) noexcept nogil:
    return s.rank if s.channels_last else 1


cdef int begin_conv(Call* call, Window* s, const Tensor* x, const Tensor* w) noexcept nogil:
    """x is either side's images."""
    cdef Size groups = call.attrs[6].value
    cdef int axis
    if begin_sliding(call, s, x) < 0:
        return -1
    if w.rank != x.rank:
        return fail(call, SHAPE_ERROR, "w must have as many dimensions as x, got shapes %S and %S", w, x)
    if not 1 <= groups <= WINDOW_LIMIT:
        return fail(call, VALUE_ERROR, "groups must be from 1 to %d, got %d", WINDOW_LIMIT, groups)
    if w.shape[output_axis(s)] > 0 and w.shape[output_axis(s)] % groups:
        return fail(
            call, SHAPE_ERROR, "groups must divide axis %d of w, got %d and shape %S", output_axis(s), groups, w
        )
    for axis in range(s.rank):
        s.window[axis] = w.shape[axis if s.channels_last else axis + 2]
        if s.window[axis] == 0 or max(s.window[axis], w.shape[input_axis(s)]) > WINDOW_LIMIT:
            return fail(call, SHAPE_ERROR, "the sizes of a filter must be from 1 to %d, got shape %S", WINDOW_LIMIT, w)
    return 0


cdef inline Size channels_of(Call* call, const Window* s, const Tensor* w) noexcept nogil:
    cdef Size members = w.shape[input_axis(s)]
    return members * call.attrs[6].value if members >= 0 or call.attrs[6].value == 1 else UNKNOWN


cdef int check_channels(Call* call, const Window* s, const Tensor* x, const Tensor* w, Size wanted) noexcept nogil:
    if not unify(&wanted, x.shape[s.channel_axis]):
        return fail(
            call, SHAPE_ERROR, "x must have %d channels on axis %d for w of shape %S and groups=%d, got shape %S",
            wanted, s.channel_axis, w, call.attrs[6].value, x
        )
    return 0


cdef int fit_windows(Call* call, Window* s, const Tensor* x, const Tensor* w) noexcept nogil:
    return -1 if check_channels(call, s, x, w, channels_of(call, s, w)) < 0 else count_steps(call, s, x)


cdef int conv_dtype(Call* call, int dtype, const Tensor* other, const char* what) noexcept nogil:
    if not is_float(other.dtype):
        return fail(call, DTYPE_ERROR, "%s must be floats, got %D; cast with astype first", what, other.dtype)
    call.outputs[0].dtype = promote(dtype, other.dtype)
    return 0


cdef int infer_conv(Call* call) noexcept nogil:
    cdef Window s
    cdef Tensor* x = call.inputs[0]
    cdef Tensor* w = call.inputs[1]
    cdef Tensor* bias = call.inputs[2]
    if begin_conv(call, &s, x, w) < 0 or fit_windows(call, &s, x, w) < 0:
        return -1
    cdef Size channels = w.shape[output_axis(&s)]
    if bias.rank > 1 or (bias.rank == 1 and not unify(&channels, bias.shape[0])):
        return fail(call, SHAPE_ERROR, "bias must have a value for each filter of shape %S, got shape %S", w, bias)
    set_steps(call.outputs[0], &s, x, channels, x.dtype)
    return -1 if conv_dtype(call, x.dtype, w, "w") < 0 else conv_dtype(call, call.outputs[0].dtype, bias, "bias")


cdef int infer_conv_transpose(Call* call) noexcept nogil:
    """A `like` without axes asks for the least images with so many windows, or for stride times them."""
    cdef Window s
    cdef Tensor* y = call.inputs[0]
    cdef Tensor* w = call.inputs[1]
    cdef Tensor* like = call.inputs[2]
    cdef Tensor* out = call.outputs[0]
    cdef Size size, more
    cdef int axis
    if begin_conv(call, &s, y, w) < 0 or check_channels(call, &s, y, w, w.shape[output_axis(&s)]) < 0:
        return -1
    if like.rank and like.rank != y.rank:
        return fail(call, SHAPE_ERROR, "the result must have as many dimensions as x, got shapes %S and %S", like, y)
    set_like(out, like if like.rank else y, y.dtype)
    for axis in range(0 if like.rank else s.rank):
        size = y.shape[s.first + axis]
        more = 0 if s.rule >= PAD_SAME_UPPER else span_of(&s, axis) - s.stride[axis] - s.before[axis] - s.after[axis]
        if size < 0 or s.window[axis] < 0:
            size = size if s.window[axis] > 0 and s.stride[axis] == 1 and more == 0 else UNKNOWN
        elif multiply_overflows(size, s.stride[axis], &size) or add_overflows(size, more, &size):
            return fail(call, SHAPE_ERROR, "the result is too large for x of shape %S", y)
        elif size < 1 or y.shape[s.first + axis] == 0:
            return fail(
                call, SHAPE_ERROR, "the padding must leave a result on axis %d, got shape %S", s.first + axis, y
            )
        out.shape[s.first + axis] = size
    if not like.rank:
        out.shape[s.channel_axis] = channels_of(call, &s, w)
    if fit_windows(call, &s, out, w) < 0 or check_steps(call, &s, y, out, y.shape[s.channel_axis]) < 0:
        return -1
    return conv_dtype(call, y.dtype, w, "w")


cdef int infer_conv_filters(Call* call) noexcept nogil:
    cdef Window s
    cdef Tensor* x = call.inputs[0]
    cdef Tensor* like = call.inputs[2]
    if (
        begin_conv(call, &s, x, like) < 0 or fit_windows(call, &s, x, like) < 0
        or check_steps(call, &s, call.inputs[1], x, like.shape[output_axis(&s)]) < 0
    ):
        return -1
    set_like(call.outputs[0], like, x.dtype)
    return conv_dtype(call, x.dtype, call.inputs[1], "y")


cdef Tensor* group_filters(TensorStorage* storage, const Window* s, const Tensor* w, Size groups) noexcept nogil:
    cdef int axis, first = 0 if s.channels_last else 2
    storage.tensor = Tensor(w.data, &storage.shape[0], &storage.strides[0], w.rank + 1, w.dtype)
    storage.shape[FILTER_OUTPUT] = w.shape[output_axis(s)] // groups
    storage.strides[FILTER_OUTPUT] = w.strides[output_axis(s)]
    storage.shape[FILTER_GROUP] = groups
    storage.strides[FILTER_GROUP] = storage.shape[FILTER_OUTPUT] * storage.strides[FILTER_OUTPUT]
    storage.shape[MEMBER], storage.strides[MEMBER] = w.shape[input_axis(s)], w.strides[input_axis(s)]
    for axis in range(s.rank):
        storage.shape[SPACE + axis], storage.strides[SPACE + axis] = w.shape[first + axis], w.strides[first + axis]
    return &storage.tensor


cdef inline Tensor* convert_to_dtype(Call* call, TensorStorage* storage, Tensor* x, int dtype) noexcept nogil:
    return x if x.dtype == dtype else make_packed(call, storage, x, dtype)


cdef inline Tensor* working_output(Call* call, TensorStorage* storage) noexcept nogil:
    cdef Tensor* out = call.outputs[0]
    return out if out.dtype >= FLOAT32 else new_temporary(call, storage, out, FLOAT32)


cdef inline int deliver(Call* call, const Tensor* result) noexcept nogil:
    """Finish with what `working_output` gave."""
    return -1 if call.error else 0 if result == call.outputs[0] else copy_tensor(call, call.outputs[0], result)


cdef int execute_conv(Call* call) noexcept nogil:
    cdef TensorStorage storages[6]
    cdef Window s
    cdef Size groups = call.attrs[6].value
    cdef Tensor* x = call.inputs[0]
    if size_of(call.outputs[0]) == 0:
        return 0
    cdef Tensor* y = working_output(call, &storages[0])
    cdef Tensor* w = convert_to_dtype(call, &storages[1], call.inputs[1], get_working_dtype(call.outputs[0].dtype))
    cdef Tensor* bias = make_packed(call, &storages[2], call.inputs[2], get_working_dtype(call.outputs[0].dtype))
    if call.error or begin_conv(call, &s, x, w) < 0 or count_steps(call, &s, x) < 0:
        return -1
    if bias.rank == 0:
        bias.rank, bias.shape[0], bias.strides[0] = 1, 1, 0
    if size_of(w) == 0:  # no channels: only the bias is left
        while bias.rank < y.rank - s.channel_axis:
            bias.shape[bias.rank], bias.rank = 1, bias.rank + 1
        return copy_tensor(call, call.outputs[0], bias)
    slide(
        call, &s, view_groups(&storages[3], &s, x, groups), group_filters(&storages[4], &s, w, groups), bias,
        view_groups(&storages[5], &s, y, groups), mode_for(groups, y.shape[s.channel_axis] // groups)
    )
    return deliver(call, y)


cdef int execute_conv_transpose(Call* call) noexcept nogil:
    cdef TensorStorage storages[5]
    cdef Window s
    cdef Size groups = call.attrs[6].value
    cdef Tensor* y = call.inputs[0]
    if size_of(call.outputs[0]) == 0 or size_of(y) == 0:
        return fill_zeros(call, call.outputs[0])
    cdef Tensor* x = working_output(call, &storages[0])
    cdef Tensor* w = convert_to_dtype(call, &storages[1], call.inputs[1], get_working_dtype(call.outputs[0].dtype))
    if call.error or begin_conv(call, &s, x, w) < 0 or count_steps(call, &s, x) < 0:
        return -1
    slide(
        call, &s, view_groups(&storages[2], &s, x, groups), group_filters(&storages[3], &s, w, groups), NULL,
        view_groups(&storages[4], &s, y, groups), SLIDE_BACK
    )
    return deliver(call, x)


cdef int execute_conv_filters(Call* call) noexcept nogil:
    cdef TensorStorage storages[5]
    cdef Window s
    cdef Size groups = call.attrs[6].value
    cdef Tensor* x = call.inputs[0]
    if size_of(call.outputs[0]) == 0 or size_of(call.inputs[1]) == 0:
        return fill_zeros(call, call.outputs[0])
    cdef Tensor* w = working_output(call, &storages[0])
    cdef Tensor* y = convert_to_dtype(call, &storages[1], call.inputs[1], get_working_dtype(call.outputs[0].dtype))
    if call.error or begin_conv(call, &s, x, w) < 0 or count_steps(call, &s, x) < 0:
        return -1
    slide(
        call, &s, view_groups(&storages[2], &s, x, groups), group_filters(&storages[3], &s, w, groups), NULL,
        view_groups(&storages[4], &s, y, groups), SLIDE_TO_FILTERS
    )
    return deliver(call, w)


define("conv", infer_conv, execute_conv)
define("conv_transpose", infer_conv_transpose, execute_conv_transpose)
define("conv_filters", infer_conv_filters, execute_conv_filters)
