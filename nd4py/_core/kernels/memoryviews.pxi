# Typed memoryviews over memory that the executor owns. Acquiring one from an object costs 180 ns
# and the GIL; filling in Cython's slice struct costs nothing. Cython counts no references for a
# slice whose owner is None. This is the only file that knows the struct.

cdef extern from * nogil:
    """
    #define nd_lend(pointer, length) ((__Pyx_memviewslice){                      \\
        .memview = (void *)Py_None, .data = (char *)(pointer), .shape = {length}, \\
        .strides = {sizeof *(pointer)}, .suboffsets = {-1}})
    #if !defined(__clang__)  /* GCC warns of a count in None, on the path that Cython skips for None */
    #pragma GCC diagnostic ignored "-Wstringop-overflow"
    #endif
    """
    uint8[::1] lend_uint8 "nd_lend"(const uint8* data, Size n) noexcept
    uint16[::1] lend_uint16 "nd_lend"(const uint16* data, Size n) noexcept
    uint32[::1] lend_uint32 "nd_lend"(const uint32* data, Size n) noexcept
    uint64[::1] lend_uint64 "nd_lend"(const uint64* data, Size n) noexcept
    int32[::1] lend_int32 "nd_lend"(const int32* data, Size n) noexcept
    int64[::1] lend_int64 "nd_lend"(const int64* data, Size n) noexcept
    float32[::1] lend_float32 "nd_lend"(const float32* data, Size n) noexcept
    float64[::1] lend_float64 "nd_lend"(const float64* data, Size n) noexcept

ctypedef fused lendable:
    uint8
    uint16
    uint32
    uint64
    int32
    int64
    float32
    float64


cdef inline lendable[::1] as_memoryview(lendable* data, Size n) noexcept nogil:
    if lendable is uint8:
        return lend_uint8(data, n)
    elif lendable is uint16:
        return lend_uint16(data, n)
    elif lendable is uint32:
        return lend_uint32(data, n)
    elif lendable is uint64:
        return lend_uint64(data, n)
    elif lendable is int32:
        return lend_int32(data, n)
    elif lendable is int64:
        return lend_int64(data, n)
    elif lendable is float32:
        return lend_float32(data, n)
    else:
        return lend_float64(data, n)
