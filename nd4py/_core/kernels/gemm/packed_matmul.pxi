# Products with a matrix that a plan knows beforehand, and so packs once. Only the compiler uses them.

cdef inline Size pad_columns(const Tensor* b) noexcept nogil:
    cdef Size width = loops.panel_bytes // itemsize(b.dtype)
    return ceil_divide(b.shape[1], width) * width


cdef int infer_panels(Call* call) noexcept nogil:
    cdef Tensor* out = call.outputs[0]
    set_like(out, call.inputs[0], call.inputs[0].dtype)
    out.shape[1] = pad_columns(call.inputs[0])
    return 0


cdef int execute_panels(Call* call) noexcept nogil:
    cdef Tensor* b = call.inputs[0]
    loops.packers[b.dtype == FLOAT64](
        call.outputs[0].data, Matrix(b.data, b.strides[0], b.strides[1]), b.shape[1], b.shape[0]
    )
    return 0


cdef int execute_packed_matmul(Call* call) noexcept nogil:
    """The inputs are those of matmul, then the panels of the second, and perhaps a row to add."""
    cdef Tensor* out = call.outputs[0]
    cdef Tensor b = call.inputs[2][0]
    cdef GemmEpilogue weights = GemmEpilogue(True, 0, NULL)
    b.shape = call.inputs[1].shape
    if call.input_count > 3:
        weights.bias = make_contiguous(call, call.inputs[3], out.dtype)
    if call.error:
        return -1
    return multiply(call, call.inputs[0], &b, out, max(out.rank - 2, 0), &weights) if size_of(out) else 0


define("panels", infer_panels, execute_panels)
define("packed_matmul", infer_matmul, execute_packed_matmul)
