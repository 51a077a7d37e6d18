# Basic indexing. A key is four numbers per entry: its kind, then start, stop and step.

cdef inline bint is_whole_axis(const int64* entry) noexcept nogil:
    """Whether a slice is [:] or [::-1], and so keeps a size that is not known."""
    if entry[3] == -1:
        return entry[1] == LARGEST and entry[2] < -LARGEST
    return entry[1] == 0 and entry[2] == LARGEST and entry[3] == 1


cdef inline int apply_key(Call* call, const Tensor* source, Tensor* result, bint place) noexcept nogil:
    """Set the shape of x[key], and with `place` its data and strides too."""
    cdef Tensor x = source[0], out = result[0]  # copies, which the stores below cannot alias
    cdef const int64* entry
    cdef Size entries = call.attrs[0].count // 4, index, start, size, offset = 0
    cdef Size named = 0, dropped = 0, ellipses = 0, skipped
    cdef int axis = 0
    for index in range(entries):
        entry = call.attrs[0].items + 4 * index
        if <uint64>entry[0] > KEY_ELLIPSIS or (entry[0] == KEY_SLICE and (entry[3] == 0 or entry[3] < -LARGEST)):
            return fail(call, VALUE_ERROR, "key must be an encoded index, got %L", &call.attrs[0])
        named += entry[0] <= KEY_SLICE
        dropped += entry[0] == KEY_INDEX
        ellipses += entry[0] == KEY_ELLIPSIS
    if ellipses > 1:
        return fail(call, INDEX_ERROR, "an index may have one ellipsis, got %d", ellipses)
    if named > x.rank:
        return fail(call, INDEX_ERROR, "shape %S takes at most %d indices, got %d", source, x.rank, named)
    if check_rank(call, x.rank - dropped + entries - named - ellipses) < 0:
        return -1
    out.dtype, out.rank = x.dtype, 0
    for index in range(entries + (ellipses == 0 and named < x.rank)):
        entry = call.attrs[0].items + 4 * index
        if index == entries or entry[0] == KEY_ELLIPSIS:
            for skipped in range(x.rank - named if place else 0):
                out.strides[out.rank + skipped] = x.strides[axis + skipped]
            append_axes(&out, &x, axis, axis + x.rank - named)
            axis += x.rank - named
            continue
        if entry[0] == KEY_NEW_AXIS:
            out.shape[out.rank], out.strides[out.rank] = 1, 0
            out.rank += 1
            continue
        start, size = entry[1], x.shape[axis]
        if entry[0] == KEY_INDEX:
            if size >= 0 and not -size <= start < size:
                return fail(call, INDEX_ERROR, "index %d is out of range for axis %d of size %d", start, axis, size)
            start += size if start < 0 else 0
        else:
            if size >= 0:
                size = clip_slice(size, &start, entry[2], entry[3])
            elif not is_whole_axis(entry):
                size = UNKNOWN
            if place:
                out.strides[out.rank] = x.strides[axis] * (entry[3] if size > 1 else 1)
            out.shape[out.rank] = size
            out.rank += 1
        if place and size:
            offset += start * x.strides[axis]
        axis += 1
    if place:
        out.data = x.data + offset
    result[0] = out
    return 0


cdef int infer_slice(Call* call) noexcept nogil:
    return apply_key(call, call.inputs[0], call.outputs[0], False)


cdef int view_slice(Call* call) noexcept nogil:
    return -1 if apply_key(call, call.inputs[0], call.outputs[0], True) < 0 else 1


cdef int check_values(Call* call, const Tensor* values, const Tensor* place) noexcept nogil:
    """Check that `values` can be assigned to elements of this shape and type."""
    if values.dtype >= COMPLEX64 and BOOL < place.dtype < COMPLEX64:
        return fail(call, DTYPE_ERROR, "a cast from %D to %D would lose the imaginary part", values.dtype, place.dtype)
    if not broadcasts_to(values, place):
        return fail(call, SHAPE_ERROR, "the value must broadcast to shape %S, got %S", place, values)
    return 0


# update_slice(x, values, key) is x with `values` at the key.

cdef int infer_update_slice(Call* call) noexcept nogil:
    cdef Tensor* out = call.outputs[0]
    call.name = b"index"
    if apply_key(call, call.inputs[0], out, False) < 0 or check_values(call, call.inputs[1], out) < 0:
        return -1
    set_like(out, call.inputs[0], call.inputs[0].dtype)
    return 0


cdef int execute_update_slice(Call* call) noexcept nogil:
    cdef TensorStorage storage
    cdef Tensor* part = alias(&storage, call.outputs[0])
    if part.data != call.inputs[0].data and copy_tensor(call, part, call.inputs[0]) < 0:
        return -1
    if apply_key(call, call.outputs[0], part, True) < 0:
        return -1
    return copy_tensor(call, part, call.inputs[1])


define("slice", infer_slice, NULL, view_slice)
define("update_slice", infer_update_slice, execute_update_slice, NULL, UPDATES)
