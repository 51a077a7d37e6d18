# The parts of complex numbers, as views, and numbers made of their parts.

cdef inline complex64 op_complex__single(float32 real, float32 imaginary) noexcept nogil:
    return make_complex64(real, imaginary)


cdef inline complex128 op_complex__double(float64 real, float64 imaginary) noexcept nogil:
    return make_complex128(real, imaginary)


cdef inline complexes op_conj(complexes z) noexcept nogil:
    return narrow_complex[complexes](make_complex128(z.real, -z.imag), z)


cdef inline real op_conj__real(real x) noexcept nogil:
    return x


cdef inline int part_dtype(int dtype) noexcept nogil:
    return dtype - (COMPLEX64 - FLOAT32) if dtype >= COMPLEX64 else dtype


cdef int infer_part(Call* call) noexcept nogil:
    set_like(call.outputs[0], call.inputs[0], part_dtype(call.inputs[0].dtype))
    return 0


cdef int view_imaginary(Call* call) noexcept nogil:
    if call.inputs[0].dtype < COMPLEX64:
        return 0
    view_same(call)
    call.outputs[0].data += itemsize(call.outputs[0].dtype)
    return 1


cdef int execute_zeros(Call* call) noexcept nogil:
    return fill_zeros(call, call.outputs[0])


define("real", infer_part, NULL, view_same)
define("imag", infer_part, execute_zeros, view_imaginary)
