# Typed memoryviews of contiguous tensors, without the GIL. `make generate` writes this file.
#
# Cython reads a view's item size and format from its owner, and making an owner takes the GIL. So
# each kind of view has lasting owners, over one element, and a new view only points elsewhere.

from libc.stdint cimport int16_t, int32_t, int64_t, int8_t, uint16_t, uint32_t, uint64_t, uint8_t

cimport nd4py


cdef extern from "nd4py.h" nogil:
    """
    /* Threads count their views in the owner, so those with distant stacks use different ones. */
    static inline void **nd4py_owner(int dtype, int rank)
    {
        static void *owners[16][ND4PY_COMPLEX128 + 1][5];
        return &owners[(uintptr_t)&dtype / (8 << 20) % 16][dtype][rank - 1];
    }
    static const Py_ssize_t nd4py_ones[] = {1, 1, 1, 1, 1};
    #define nd4py_has_owner(owner) (__atomic_load_n(owner, __ATOMIC_ACQUIRE) != NULL)
    #define nd4py_keep(owner, view) __extension__({ \\
        __PYX_INC_MEMVIEW(&(view), 1); \\
        __atomic_store_n(owner, (void *)(view).memview, __ATOMIC_RELEASE); \\
    })
    #define nd4py_view(owner, tensor, address, rank) __extension__({ \\
        __Pyx_memviewslice nd4py_slice; \\
        memset(&nd4py_slice, 0, sizeof nd4py_slice); \\
        nd4py_slice.memview = (__typeof__(nd4py_slice.memview))__atomic_load_n(owner, __ATOMIC_ACQUIRE); \\
        nd4py_slice.data = (char *)(address); \\
        memcpy(nd4py_slice.shape, nd4py_loaded()->shape_of(tensor), (rank) * sizeof(Py_ssize_t)); \\
        memcpy(nd4py_slice.strides, nd4py_loaded()->strides_of(tensor), (rank) * sizeof(Py_ssize_t)); \\
        memset(nd4py_slice.suboffsets, -1, (rank) * sizeof(Py_ssize_t)); \\
        __PYX_INC_MEMVIEW(&nd4py_slice, 0); \\
        nd4py_slice; \\
    })
    """
    const Py_ssize_t* _ONES "nd4py_ones"
    void** _owner "nd4py_owner"(int dtype, int rank) noexcept
    bint _has_owner "nd4py_has_owner"(void** owner) noexcept
    void _keep_bool_1d "nd4py_keep"(void**, unsigned char[::1]) noexcept
    unsigned char[::1] _view_bool_1d "nd4py_view"(void**, const nd4py.Tensor*, void*, int) noexcept
    void _keep_bool_2d "nd4py_keep"(void**, unsigned char[:, ::1]) noexcept
    unsigned char[:, ::1] _view_bool_2d "nd4py_view"(void**, const nd4py.Tensor*, void*, int) noexcept
    void _keep_bool_3d "nd4py_keep"(void**, unsigned char[:, :, ::1]) noexcept
    unsigned char[:, :, ::1] _view_bool_3d "nd4py_view"(void**, const nd4py.Tensor*, void*, int) noexcept
    void _keep_bool_4d "nd4py_keep"(void**, unsigned char[:, :, :, ::1]) noexcept
    unsigned char[:, :, :, ::1] _view_bool_4d "nd4py_view"(void**, const nd4py.Tensor*, void*, int) noexcept
    void _keep_bool_5d "nd4py_keep"(void**, unsigned char[:, :, :, :, ::1]) noexcept
    unsigned char[:, :, :, :, ::1] _view_bool_5d "nd4py_view"(void**, const nd4py.Tensor*, void*, int) noexcept
    void _keep_int8_1d "nd4py_keep"(void**, int8_t[::1]) noexcept
    int8_t[::1] _view_int8_1d "nd4py_view"(void**, const nd4py.Tensor*, void*, int) noexcept
    void _keep_int8_2d "nd4py_keep"(void**, int8_t[:, ::1]) noexcept
    int8_t[:, ::1] _view_int8_2d "nd4py_view"(void**, const nd4py.Tensor*, void*, int) noexcept
    void _keep_int8_3d "nd4py_keep"(void**, int8_t[:, :, ::1]) noexcept
    int8_t[:, :, ::1] _view_int8_3d "nd4py_view"(void**, const nd4py.Tensor*, void*, int) noexcept
    void _keep_int8_4d "nd4py_keep"(void**, int8_t[:, :, :, ::1]) noexcept
    int8_t[:, :, :, ::1] _view_int8_4d "nd4py_view"(void**, const nd4py.Tensor*, void*, int) noexcept
    void _keep_int8_5d "nd4py_keep"(void**, int8_t[:, :, :, :, ::1]) noexcept
    int8_t[:, :, :, :, ::1] _view_int8_5d "nd4py_view"(void**, const nd4py.Tensor*, void*, int) noexcept
    void _keep_uint8_1d "nd4py_keep"(void**, uint8_t[::1]) noexcept
    uint8_t[::1] _view_uint8_1d "nd4py_view"(void**, const nd4py.Tensor*, void*, int) noexcept
    void _keep_uint8_2d "nd4py_keep"(void**, uint8_t[:, ::1]) noexcept
    uint8_t[:, ::1] _view_uint8_2d "nd4py_view"(void**, const nd4py.Tensor*, void*, int) noexcept
    void _keep_uint8_3d "nd4py_keep"(void**, uint8_t[:, :, ::1]) noexcept
    uint8_t[:, :, ::1] _view_uint8_3d "nd4py_view"(void**, const nd4py.Tensor*, void*, int) noexcept
    void _keep_uint8_4d "nd4py_keep"(void**, uint8_t[:, :, :, ::1]) noexcept
    uint8_t[:, :, :, ::1] _view_uint8_4d "nd4py_view"(void**, const nd4py.Tensor*, void*, int) noexcept
    void _keep_uint8_5d "nd4py_keep"(void**, uint8_t[:, :, :, :, ::1]) noexcept
    uint8_t[:, :, :, :, ::1] _view_uint8_5d "nd4py_view"(void**, const nd4py.Tensor*, void*, int) noexcept
    void _keep_int16_1d "nd4py_keep"(void**, int16_t[::1]) noexcept
    int16_t[::1] _view_int16_1d "nd4py_view"(void**, const nd4py.Tensor*, void*, int) noexcept
    void _keep_int16_2d "nd4py_keep"(void**, int16_t[:, ::1]) noexcept
    int16_t[:, ::1] _view_int16_2d "nd4py_view"(void**, const nd4py.Tensor*, void*, int) noexcept
    void _keep_int16_3d "nd4py_keep"(void**, int16_t[:, :, ::1]) noexcept
    int16_t[:, :, ::1] _view_int16_3d "nd4py_view"(void**, const nd4py.Tensor*, void*, int) noexcept
    void _keep_int16_4d "nd4py_keep"(void**, int16_t[:, :, :, ::1]) noexcept
    int16_t[:, :, :, ::1] _view_int16_4d "nd4py_view"(void**, const nd4py.Tensor*, void*, int) noexcept
    void _keep_int16_5d "nd4py_keep"(void**, int16_t[:, :, :, :, ::1]) noexcept
    int16_t[:, :, :, :, ::1] _view_int16_5d "nd4py_view"(void**, const nd4py.Tensor*, void*, int) noexcept
    void _keep_uint16_1d "nd4py_keep"(void**, uint16_t[::1]) noexcept
    uint16_t[::1] _view_uint16_1d "nd4py_view"(void**, const nd4py.Tensor*, void*, int) noexcept
    void _keep_uint16_2d "nd4py_keep"(void**, uint16_t[:, ::1]) noexcept
    uint16_t[:, ::1] _view_uint16_2d "nd4py_view"(void**, const nd4py.Tensor*, void*, int) noexcept
    void _keep_uint16_3d "nd4py_keep"(void**, uint16_t[:, :, ::1]) noexcept
    uint16_t[:, :, ::1] _view_uint16_3d "nd4py_view"(void**, const nd4py.Tensor*, void*, int) noexcept
    void _keep_uint16_4d "nd4py_keep"(void**, uint16_t[:, :, :, ::1]) noexcept
    uint16_t[:, :, :, ::1] _view_uint16_4d "nd4py_view"(void**, const nd4py.Tensor*, void*, int) noexcept
    void _keep_uint16_5d "nd4py_keep"(void**, uint16_t[:, :, :, :, ::1]) noexcept
    uint16_t[:, :, :, :, ::1] _view_uint16_5d "nd4py_view"(void**, const nd4py.Tensor*, void*, int) noexcept
    void _keep_int32_1d "nd4py_keep"(void**, int32_t[::1]) noexcept
    int32_t[::1] _view_int32_1d "nd4py_view"(void**, const nd4py.Tensor*, void*, int) noexcept
    void _keep_int32_2d "nd4py_keep"(void**, int32_t[:, ::1]) noexcept
    int32_t[:, ::1] _view_int32_2d "nd4py_view"(void**, const nd4py.Tensor*, void*, int) noexcept
    void _keep_int32_3d "nd4py_keep"(void**, int32_t[:, :, ::1]) noexcept
    int32_t[:, :, ::1] _view_int32_3d "nd4py_view"(void**, const nd4py.Tensor*, void*, int) noexcept
    void _keep_int32_4d "nd4py_keep"(void**, int32_t[:, :, :, ::1]) noexcept
    int32_t[:, :, :, ::1] _view_int32_4d "nd4py_view"(void**, const nd4py.Tensor*, void*, int) noexcept
    void _keep_int32_5d "nd4py_keep"(void**, int32_t[:, :, :, :, ::1]) noexcept
    int32_t[:, :, :, :, ::1] _view_int32_5d "nd4py_view"(void**, const nd4py.Tensor*, void*, int) noexcept
    void _keep_uint32_1d "nd4py_keep"(void**, uint32_t[::1]) noexcept
    uint32_t[::1] _view_uint32_1d "nd4py_view"(void**, const nd4py.Tensor*, void*, int) noexcept
    void _keep_uint32_2d "nd4py_keep"(void**, uint32_t[:, ::1]) noexcept
    uint32_t[:, ::1] _view_uint32_2d "nd4py_view"(void**, const nd4py.Tensor*, void*, int) noexcept
    void _keep_uint32_3d "nd4py_keep"(void**, uint32_t[:, :, ::1]) noexcept
    uint32_t[:, :, ::1] _view_uint32_3d "nd4py_view"(void**, const nd4py.Tensor*, void*, int) noexcept
    void _keep_uint32_4d "nd4py_keep"(void**, uint32_t[:, :, :, ::1]) noexcept
    uint32_t[:, :, :, ::1] _view_uint32_4d "nd4py_view"(void**, const nd4py.Tensor*, void*, int) noexcept
    void _keep_uint32_5d "nd4py_keep"(void**, uint32_t[:, :, :, :, ::1]) noexcept
    uint32_t[:, :, :, :, ::1] _view_uint32_5d "nd4py_view"(void**, const nd4py.Tensor*, void*, int) noexcept
    void _keep_int64_1d "nd4py_keep"(void**, int64_t[::1]) noexcept
    int64_t[::1] _view_int64_1d "nd4py_view"(void**, const nd4py.Tensor*, void*, int) noexcept
    void _keep_int64_2d "nd4py_keep"(void**, int64_t[:, ::1]) noexcept
    int64_t[:, ::1] _view_int64_2d "nd4py_view"(void**, const nd4py.Tensor*, void*, int) noexcept
    void _keep_int64_3d "nd4py_keep"(void**, int64_t[:, :, ::1]) noexcept
    int64_t[:, :, ::1] _view_int64_3d "nd4py_view"(void**, const nd4py.Tensor*, void*, int) noexcept
    void _keep_int64_4d "nd4py_keep"(void**, int64_t[:, :, :, ::1]) noexcept
    int64_t[:, :, :, ::1] _view_int64_4d "nd4py_view"(void**, const nd4py.Tensor*, void*, int) noexcept
    void _keep_int64_5d "nd4py_keep"(void**, int64_t[:, :, :, :, ::1]) noexcept
    int64_t[:, :, :, :, ::1] _view_int64_5d "nd4py_view"(void**, const nd4py.Tensor*, void*, int) noexcept
    void _keep_uint64_1d "nd4py_keep"(void**, uint64_t[::1]) noexcept
    uint64_t[::1] _view_uint64_1d "nd4py_view"(void**, const nd4py.Tensor*, void*, int) noexcept
    void _keep_uint64_2d "nd4py_keep"(void**, uint64_t[:, ::1]) noexcept
    uint64_t[:, ::1] _view_uint64_2d "nd4py_view"(void**, const nd4py.Tensor*, void*, int) noexcept
    void _keep_uint64_3d "nd4py_keep"(void**, uint64_t[:, :, ::1]) noexcept
    uint64_t[:, :, ::1] _view_uint64_3d "nd4py_view"(void**, const nd4py.Tensor*, void*, int) noexcept
    void _keep_uint64_4d "nd4py_keep"(void**, uint64_t[:, :, :, ::1]) noexcept
    uint64_t[:, :, :, ::1] _view_uint64_4d "nd4py_view"(void**, const nd4py.Tensor*, void*, int) noexcept
    void _keep_uint64_5d "nd4py_keep"(void**, uint64_t[:, :, :, :, ::1]) noexcept
    uint64_t[:, :, :, :, ::1] _view_uint64_5d "nd4py_view"(void**, const nd4py.Tensor*, void*, int) noexcept
    void _keep_float32_1d "nd4py_keep"(void**, float[::1]) noexcept
    float[::1] _view_float32_1d "nd4py_view"(void**, const nd4py.Tensor*, void*, int) noexcept
    void _keep_float32_2d "nd4py_keep"(void**, float[:, ::1]) noexcept
    float[:, ::1] _view_float32_2d "nd4py_view"(void**, const nd4py.Tensor*, void*, int) noexcept
    void _keep_float32_3d "nd4py_keep"(void**, float[:, :, ::1]) noexcept
    float[:, :, ::1] _view_float32_3d "nd4py_view"(void**, const nd4py.Tensor*, void*, int) noexcept
    void _keep_float32_4d "nd4py_keep"(void**, float[:, :, :, ::1]) noexcept
    float[:, :, :, ::1] _view_float32_4d "nd4py_view"(void**, const nd4py.Tensor*, void*, int) noexcept
    void _keep_float32_5d "nd4py_keep"(void**, float[:, :, :, :, ::1]) noexcept
    float[:, :, :, :, ::1] _view_float32_5d "nd4py_view"(void**, const nd4py.Tensor*, void*, int) noexcept
    void _keep_float64_1d "nd4py_keep"(void**, double[::1]) noexcept
    double[::1] _view_float64_1d "nd4py_view"(void**, const nd4py.Tensor*, void*, int) noexcept
    void _keep_float64_2d "nd4py_keep"(void**, double[:, ::1]) noexcept
    double[:, ::1] _view_float64_2d "nd4py_view"(void**, const nd4py.Tensor*, void*, int) noexcept
    void _keep_float64_3d "nd4py_keep"(void**, double[:, :, ::1]) noexcept
    double[:, :, ::1] _view_float64_3d "nd4py_view"(void**, const nd4py.Tensor*, void*, int) noexcept
    void _keep_float64_4d "nd4py_keep"(void**, double[:, :, :, ::1]) noexcept
    double[:, :, :, ::1] _view_float64_4d "nd4py_view"(void**, const nd4py.Tensor*, void*, int) noexcept
    void _keep_float64_5d "nd4py_keep"(void**, double[:, :, :, :, ::1]) noexcept
    double[:, :, :, :, ::1] _view_float64_5d "nd4py_view"(void**, const nd4py.Tensor*, void*, int) noexcept
    void _keep_complex64_1d "nd4py_keep"(void**, float complex[::1]) noexcept
    float complex[::1] _view_complex64_1d "nd4py_view"(void**, const nd4py.Tensor*, void*, int) noexcept
    void _keep_complex64_2d "nd4py_keep"(void**, float complex[:, ::1]) noexcept
    float complex[:, ::1] _view_complex64_2d "nd4py_view"(void**, const nd4py.Tensor*, void*, int) noexcept
    void _keep_complex64_3d "nd4py_keep"(void**, float complex[:, :, ::1]) noexcept
    float complex[:, :, ::1] _view_complex64_3d "nd4py_view"(void**, const nd4py.Tensor*, void*, int) noexcept
    void _keep_complex64_4d "nd4py_keep"(void**, float complex[:, :, :, ::1]) noexcept
    float complex[:, :, :, ::1] _view_complex64_4d "nd4py_view"(void**, const nd4py.Tensor*, void*, int) noexcept
    void _keep_complex64_5d "nd4py_keep"(void**, float complex[:, :, :, :, ::1]) noexcept
    float complex[:, :, :, :, ::1] _view_complex64_5d "nd4py_view"(void**, const nd4py.Tensor*, void*, int) noexcept
    void _keep_complex128_1d "nd4py_keep"(void**, double complex[::1]) noexcept
    double complex[::1] _view_complex128_1d "nd4py_view"(void**, const nd4py.Tensor*, void*, int) noexcept
    void _keep_complex128_2d "nd4py_keep"(void**, double complex[:, ::1]) noexcept
    double complex[:, ::1] _view_complex128_2d "nd4py_view"(void**, const nd4py.Tensor*, void*, int) noexcept
    void _keep_complex128_3d "nd4py_keep"(void**, double complex[:, :, ::1]) noexcept
    double complex[:, :, ::1] _view_complex128_3d "nd4py_view"(void**, const nd4py.Tensor*, void*, int) noexcept
    void _keep_complex128_4d "nd4py_keep"(void**, double complex[:, :, :, ::1]) noexcept
    double complex[:, :, :, ::1] _view_complex128_4d "nd4py_view"(void**, const nd4py.Tensor*, void*, int) noexcept
    void _keep_complex128_5d "nd4py_keep"(void**, double complex[:, :, :, :, ::1]) noexcept
    double complex[:, :, :, :, ::1] _view_complex128_5d "nd4py_view"(void**, const nd4py.Tensor*, void*, int) noexcept


cdef inline unsigned char[::1] bool_1d(const nd4py.Tensor* tensor) nogil:
    cdef void* data = nd4py.contiguous_data(tensor, nd4py.BOOL, 1)
    cdef void** owner = _owner(nd4py.BOOL, 1)
    if not _has_owner(owner):
        with gil:
            _keep_bool_1d(owner, nd4py.new_array(nd4py.UINT8, 1, _ONES))
    return _view_bool_1d(owner, tensor, data, 1)


cdef inline unsigned char[:, ::1] bool_2d(const nd4py.Tensor* tensor) nogil:
    cdef void* data = nd4py.contiguous_data(tensor, nd4py.BOOL, 2)
    cdef void** owner = _owner(nd4py.BOOL, 2)
    if not _has_owner(owner):
        with gil:
            _keep_bool_2d(owner, nd4py.new_array(nd4py.UINT8, 2, _ONES))
    return _view_bool_2d(owner, tensor, data, 2)


cdef inline unsigned char[:, :, ::1] bool_3d(const nd4py.Tensor* tensor) nogil:
    cdef void* data = nd4py.contiguous_data(tensor, nd4py.BOOL, 3)
    cdef void** owner = _owner(nd4py.BOOL, 3)
    if not _has_owner(owner):
        with gil:
            _keep_bool_3d(owner, nd4py.new_array(nd4py.UINT8, 3, _ONES))
    return _view_bool_3d(owner, tensor, data, 3)


cdef inline unsigned char[:, :, :, ::1] bool_4d(const nd4py.Tensor* tensor) nogil:
    cdef void* data = nd4py.contiguous_data(tensor, nd4py.BOOL, 4)
    cdef void** owner = _owner(nd4py.BOOL, 4)
    if not _has_owner(owner):
        with gil:
            _keep_bool_4d(owner, nd4py.new_array(nd4py.UINT8, 4, _ONES))
    return _view_bool_4d(owner, tensor, data, 4)


cdef inline unsigned char[:, :, :, :, ::1] bool_5d(const nd4py.Tensor* tensor) nogil:
    cdef void* data = nd4py.contiguous_data(tensor, nd4py.BOOL, 5)
    cdef void** owner = _owner(nd4py.BOOL, 5)
    if not _has_owner(owner):
        with gil:
            _keep_bool_5d(owner, nd4py.new_array(nd4py.UINT8, 5, _ONES))
    return _view_bool_5d(owner, tensor, data, 5)


cdef inline int8_t[::1] int8_1d(const nd4py.Tensor* tensor) nogil:
    cdef void* data = nd4py.contiguous_data(tensor, nd4py.INT8, 1)
    cdef void** owner = _owner(nd4py.INT8, 1)
    if not _has_owner(owner):
        with gil:
            _keep_int8_1d(owner, nd4py.new_array(nd4py.INT8, 1, _ONES))
    return _view_int8_1d(owner, tensor, data, 1)


cdef inline int8_t[:, ::1] int8_2d(const nd4py.Tensor* tensor) nogil:
    cdef void* data = nd4py.contiguous_data(tensor, nd4py.INT8, 2)
    cdef void** owner = _owner(nd4py.INT8, 2)
    if not _has_owner(owner):
        with gil:
            _keep_int8_2d(owner, nd4py.new_array(nd4py.INT8, 2, _ONES))
    return _view_int8_2d(owner, tensor, data, 2)


cdef inline int8_t[:, :, ::1] int8_3d(const nd4py.Tensor* tensor) nogil:
    cdef void* data = nd4py.contiguous_data(tensor, nd4py.INT8, 3)
    cdef void** owner = _owner(nd4py.INT8, 3)
    if not _has_owner(owner):
        with gil:
            _keep_int8_3d(owner, nd4py.new_array(nd4py.INT8, 3, _ONES))
    return _view_int8_3d(owner, tensor, data, 3)


cdef inline int8_t[:, :, :, ::1] int8_4d(const nd4py.Tensor* tensor) nogil:
    cdef void* data = nd4py.contiguous_data(tensor, nd4py.INT8, 4)
    cdef void** owner = _owner(nd4py.INT8, 4)
    if not _has_owner(owner):
        with gil:
            _keep_int8_4d(owner, nd4py.new_array(nd4py.INT8, 4, _ONES))
    return _view_int8_4d(owner, tensor, data, 4)


cdef inline int8_t[:, :, :, :, ::1] int8_5d(const nd4py.Tensor* tensor) nogil:
    cdef void* data = nd4py.contiguous_data(tensor, nd4py.INT8, 5)
    cdef void** owner = _owner(nd4py.INT8, 5)
    if not _has_owner(owner):
        with gil:
            _keep_int8_5d(owner, nd4py.new_array(nd4py.INT8, 5, _ONES))
    return _view_int8_5d(owner, tensor, data, 5)


cdef inline uint8_t[::1] uint8_1d(const nd4py.Tensor* tensor) nogil:
    cdef void* data = nd4py.contiguous_data(tensor, nd4py.UINT8, 1)
    cdef void** owner = _owner(nd4py.UINT8, 1)
    if not _has_owner(owner):
        with gil:
            _keep_uint8_1d(owner, nd4py.new_array(nd4py.UINT8, 1, _ONES))
    return _view_uint8_1d(owner, tensor, data, 1)


cdef inline uint8_t[:, ::1] uint8_2d(const nd4py.Tensor* tensor) nogil:
    cdef void* data = nd4py.contiguous_data(tensor, nd4py.UINT8, 2)
    cdef void** owner = _owner(nd4py.UINT8, 2)
    if not _has_owner(owner):
        with gil:
            _keep_uint8_2d(owner, nd4py.new_array(nd4py.UINT8, 2, _ONES))
    return _view_uint8_2d(owner, tensor, data, 2)


cdef inline uint8_t[:, :, ::1] uint8_3d(const nd4py.Tensor* tensor) nogil:
    cdef void* data = nd4py.contiguous_data(tensor, nd4py.UINT8, 3)
    cdef void** owner = _owner(nd4py.UINT8, 3)
    if not _has_owner(owner):
        with gil:
            _keep_uint8_3d(owner, nd4py.new_array(nd4py.UINT8, 3, _ONES))
    return _view_uint8_3d(owner, tensor, data, 3)


cdef inline uint8_t[:, :, :, ::1] uint8_4d(const nd4py.Tensor* tensor) nogil:
    cdef void* data = nd4py.contiguous_data(tensor, nd4py.UINT8, 4)
    cdef void** owner = _owner(nd4py.UINT8, 4)
    if not _has_owner(owner):
        with gil:
            _keep_uint8_4d(owner, nd4py.new_array(nd4py.UINT8, 4, _ONES))
    return _view_uint8_4d(owner, tensor, data, 4)


cdef inline uint8_t[:, :, :, :, ::1] uint8_5d(const nd4py.Tensor* tensor) nogil:
    cdef void* data = nd4py.contiguous_data(tensor, nd4py.UINT8, 5)
    cdef void** owner = _owner(nd4py.UINT8, 5)
    if not _has_owner(owner):
        with gil:
            _keep_uint8_5d(owner, nd4py.new_array(nd4py.UINT8, 5, _ONES))
    return _view_uint8_5d(owner, tensor, data, 5)


cdef inline int16_t[::1] int16_1d(const nd4py.Tensor* tensor) nogil:
    cdef void* data = nd4py.contiguous_data(tensor, nd4py.INT16, 1)
    cdef void** owner = _owner(nd4py.INT16, 1)
    if not _has_owner(owner):
        with gil:
            _keep_int16_1d(owner, nd4py.new_array(nd4py.INT16, 1, _ONES))
    return _view_int16_1d(owner, tensor, data, 1)


cdef inline int16_t[:, ::1] int16_2d(const nd4py.Tensor* tensor) nogil:
    cdef void* data = nd4py.contiguous_data(tensor, nd4py.INT16, 2)
    cdef void** owner = _owner(nd4py.INT16, 2)
    if not _has_owner(owner):
        with gil:
            _keep_int16_2d(owner, nd4py.new_array(nd4py.INT16, 2, _ONES))
    return _view_int16_2d(owner, tensor, data, 2)


cdef inline int16_t[:, :, ::1] int16_3d(const nd4py.Tensor* tensor) nogil:
    cdef void* data = nd4py.contiguous_data(tensor, nd4py.INT16, 3)
    cdef void** owner = _owner(nd4py.INT16, 3)
    if not _has_owner(owner):
        with gil:
            _keep_int16_3d(owner, nd4py.new_array(nd4py.INT16, 3, _ONES))
    return _view_int16_3d(owner, tensor, data, 3)


cdef inline int16_t[:, :, :, ::1] int16_4d(const nd4py.Tensor* tensor) nogil:
    cdef void* data = nd4py.contiguous_data(tensor, nd4py.INT16, 4)
    cdef void** owner = _owner(nd4py.INT16, 4)
    if not _has_owner(owner):
        with gil:
            _keep_int16_4d(owner, nd4py.new_array(nd4py.INT16, 4, _ONES))
    return _view_int16_4d(owner, tensor, data, 4)


cdef inline int16_t[:, :, :, :, ::1] int16_5d(const nd4py.Tensor* tensor) nogil:
    cdef void* data = nd4py.contiguous_data(tensor, nd4py.INT16, 5)
    cdef void** owner = _owner(nd4py.INT16, 5)
    if not _has_owner(owner):
        with gil:
            _keep_int16_5d(owner, nd4py.new_array(nd4py.INT16, 5, _ONES))
    return _view_int16_5d(owner, tensor, data, 5)


cdef inline uint16_t[::1] uint16_1d(const nd4py.Tensor* tensor) nogil:
    cdef void* data = nd4py.contiguous_data(tensor, nd4py.UINT16, 1)
    cdef void** owner = _owner(nd4py.UINT16, 1)
    if not _has_owner(owner):
        with gil:
            _keep_uint16_1d(owner, nd4py.new_array(nd4py.UINT16, 1, _ONES))
    return _view_uint16_1d(owner, tensor, data, 1)


cdef inline uint16_t[:, ::1] uint16_2d(const nd4py.Tensor* tensor) nogil:
    cdef void* data = nd4py.contiguous_data(tensor, nd4py.UINT16, 2)
    cdef void** owner = _owner(nd4py.UINT16, 2)
    if not _has_owner(owner):
        with gil:
            _keep_uint16_2d(owner, nd4py.new_array(nd4py.UINT16, 2, _ONES))
    return _view_uint16_2d(owner, tensor, data, 2)


cdef inline uint16_t[:, :, ::1] uint16_3d(const nd4py.Tensor* tensor) nogil:
    cdef void* data = nd4py.contiguous_data(tensor, nd4py.UINT16, 3)
    cdef void** owner = _owner(nd4py.UINT16, 3)
    if not _has_owner(owner):
        with gil:
            _keep_uint16_3d(owner, nd4py.new_array(nd4py.UINT16, 3, _ONES))
    return _view_uint16_3d(owner, tensor, data, 3)


cdef inline uint16_t[:, :, :, ::1] uint16_4d(const nd4py.Tensor* tensor) nogil:
    cdef void* data = nd4py.contiguous_data(tensor, nd4py.UINT16, 4)
    cdef void** owner = _owner(nd4py.UINT16, 4)
    if not _has_owner(owner):
        with gil:
            _keep_uint16_4d(owner, nd4py.new_array(nd4py.UINT16, 4, _ONES))
    return _view_uint16_4d(owner, tensor, data, 4)


cdef inline uint16_t[:, :, :, :, ::1] uint16_5d(const nd4py.Tensor* tensor) nogil:
    cdef void* data = nd4py.contiguous_data(tensor, nd4py.UINT16, 5)
    cdef void** owner = _owner(nd4py.UINT16, 5)
    if not _has_owner(owner):
        with gil:
            _keep_uint16_5d(owner, nd4py.new_array(nd4py.UINT16, 5, _ONES))
    return _view_uint16_5d(owner, tensor, data, 5)


cdef inline int32_t[::1] int32_1d(const nd4py.Tensor* tensor) nogil:
    cdef void* data = nd4py.contiguous_data(tensor, nd4py.INT32, 1)
    cdef void** owner = _owner(nd4py.INT32, 1)
    if not _has_owner(owner):
        with gil:
            _keep_int32_1d(owner, nd4py.new_array(nd4py.INT32, 1, _ONES))
    return _view_int32_1d(owner, tensor, data, 1)


cdef inline int32_t[:, ::1] int32_2d(const nd4py.Tensor* tensor) nogil:
    cdef void* data = nd4py.contiguous_data(tensor, nd4py.INT32, 2)
    cdef void** owner = _owner(nd4py.INT32, 2)
    if not _has_owner(owner):
        with gil:
            _keep_int32_2d(owner, nd4py.new_array(nd4py.INT32, 2, _ONES))
    return _view_int32_2d(owner, tensor, data, 2)


cdef inline int32_t[:, :, ::1] int32_3d(const nd4py.Tensor* tensor) nogil:
    cdef void* data = nd4py.contiguous_data(tensor, nd4py.INT32, 3)
    cdef void** owner = _owner(nd4py.INT32, 3)
    if not _has_owner(owner):
        with gil:
            _keep_int32_3d(owner, nd4py.new_array(nd4py.INT32, 3, _ONES))
    return _view_int32_3d(owner, tensor, data, 3)


cdef inline int32_t[:, :, :, ::1] int32_4d(const nd4py.Tensor* tensor) nogil:
    cdef void* data = nd4py.contiguous_data(tensor, nd4py.INT32, 4)
    cdef void** owner = _owner(nd4py.INT32, 4)
    if not _has_owner(owner):
        with gil:
            _keep_int32_4d(owner, nd4py.new_array(nd4py.INT32, 4, _ONES))
    return _view_int32_4d(owner, tensor, data, 4)


cdef inline int32_t[:, :, :, :, ::1] int32_5d(const nd4py.Tensor* tensor) nogil:
    cdef void* data = nd4py.contiguous_data(tensor, nd4py.INT32, 5)
    cdef void** owner = _owner(nd4py.INT32, 5)
    if not _has_owner(owner):
        with gil:
            _keep_int32_5d(owner, nd4py.new_array(nd4py.INT32, 5, _ONES))
    return _view_int32_5d(owner, tensor, data, 5)


cdef inline uint32_t[::1] uint32_1d(const nd4py.Tensor* tensor) nogil:
    cdef void* data = nd4py.contiguous_data(tensor, nd4py.UINT32, 1)
    cdef void** owner = _owner(nd4py.UINT32, 1)
    if not _has_owner(owner):
        with gil:
            _keep_uint32_1d(owner, nd4py.new_array(nd4py.UINT32, 1, _ONES))
    return _view_uint32_1d(owner, tensor, data, 1)


cdef inline uint32_t[:, ::1] uint32_2d(const nd4py.Tensor* tensor) nogil:
    cdef void* data = nd4py.contiguous_data(tensor, nd4py.UINT32, 2)
    cdef void** owner = _owner(nd4py.UINT32, 2)
    if not _has_owner(owner):
        with gil:
            _keep_uint32_2d(owner, nd4py.new_array(nd4py.UINT32, 2, _ONES))
    return _view_uint32_2d(owner, tensor, data, 2)


cdef inline uint32_t[:, :, ::1] uint32_3d(const nd4py.Tensor* tensor) nogil:
    cdef void* data = nd4py.contiguous_data(tensor, nd4py.UINT32, 3)
    cdef void** owner = _owner(nd4py.UINT32, 3)
    if not _has_owner(owner):
        with gil:
            _keep_uint32_3d(owner, nd4py.new_array(nd4py.UINT32, 3, _ONES))
    return _view_uint32_3d(owner, tensor, data, 3)


cdef inline uint32_t[:, :, :, ::1] uint32_4d(const nd4py.Tensor* tensor) nogil:
    cdef void* data = nd4py.contiguous_data(tensor, nd4py.UINT32, 4)
    cdef void** owner = _owner(nd4py.UINT32, 4)
    if not _has_owner(owner):
        with gil:
            _keep_uint32_4d(owner, nd4py.new_array(nd4py.UINT32, 4, _ONES))
    return _view_uint32_4d(owner, tensor, data, 4)


cdef inline uint32_t[:, :, :, :, ::1] uint32_5d(const nd4py.Tensor* tensor) nogil:
    cdef void* data = nd4py.contiguous_data(tensor, nd4py.UINT32, 5)
    cdef void** owner = _owner(nd4py.UINT32, 5)
    if not _has_owner(owner):
        with gil:
            _keep_uint32_5d(owner, nd4py.new_array(nd4py.UINT32, 5, _ONES))
    return _view_uint32_5d(owner, tensor, data, 5)


cdef inline int64_t[::1] int64_1d(const nd4py.Tensor* tensor) nogil:
    cdef void* data = nd4py.contiguous_data(tensor, nd4py.INT64, 1)
    cdef void** owner = _owner(nd4py.INT64, 1)
    if not _has_owner(owner):
        with gil:
            _keep_int64_1d(owner, nd4py.new_array(nd4py.INT64, 1, _ONES))
    return _view_int64_1d(owner, tensor, data, 1)


cdef inline int64_t[:, ::1] int64_2d(const nd4py.Tensor* tensor) nogil:
    cdef void* data = nd4py.contiguous_data(tensor, nd4py.INT64, 2)
    cdef void** owner = _owner(nd4py.INT64, 2)
    if not _has_owner(owner):
        with gil:
            _keep_int64_2d(owner, nd4py.new_array(nd4py.INT64, 2, _ONES))
    return _view_int64_2d(owner, tensor, data, 2)


cdef inline int64_t[:, :, ::1] int64_3d(const nd4py.Tensor* tensor) nogil:
    cdef void* data = nd4py.contiguous_data(tensor, nd4py.INT64, 3)
    cdef void** owner = _owner(nd4py.INT64, 3)
    if not _has_owner(owner):
        with gil:
            _keep_int64_3d(owner, nd4py.new_array(nd4py.INT64, 3, _ONES))
    return _view_int64_3d(owner, tensor, data, 3)


cdef inline int64_t[:, :, :, ::1] int64_4d(const nd4py.Tensor* tensor) nogil:
    cdef void* data = nd4py.contiguous_data(tensor, nd4py.INT64, 4)
    cdef void** owner = _owner(nd4py.INT64, 4)
    if not _has_owner(owner):
        with gil:
            _keep_int64_4d(owner, nd4py.new_array(nd4py.INT64, 4, _ONES))
    return _view_int64_4d(owner, tensor, data, 4)


cdef inline int64_t[:, :, :, :, ::1] int64_5d(const nd4py.Tensor* tensor) nogil:
    cdef void* data = nd4py.contiguous_data(tensor, nd4py.INT64, 5)
    cdef void** owner = _owner(nd4py.INT64, 5)
    if not _has_owner(owner):
        with gil:
            _keep_int64_5d(owner, nd4py.new_array(nd4py.INT64, 5, _ONES))
    return _view_int64_5d(owner, tensor, data, 5)


cdef inline uint64_t[::1] uint64_1d(const nd4py.Tensor* tensor) nogil:
    cdef void* data = nd4py.contiguous_data(tensor, nd4py.UINT64, 1)
    cdef void** owner = _owner(nd4py.UINT64, 1)
    if not _has_owner(owner):
        with gil:
            _keep_uint64_1d(owner, nd4py.new_array(nd4py.UINT64, 1, _ONES))
    return _view_uint64_1d(owner, tensor, data, 1)


cdef inline uint64_t[:, ::1] uint64_2d(const nd4py.Tensor* tensor) nogil:
    cdef void* data = nd4py.contiguous_data(tensor, nd4py.UINT64, 2)
    cdef void** owner = _owner(nd4py.UINT64, 2)
    if not _has_owner(owner):
        with gil:
            _keep_uint64_2d(owner, nd4py.new_array(nd4py.UINT64, 2, _ONES))
    return _view_uint64_2d(owner, tensor, data, 2)


cdef inline uint64_t[:, :, ::1] uint64_3d(const nd4py.Tensor* tensor) nogil:
    cdef void* data = nd4py.contiguous_data(tensor, nd4py.UINT64, 3)
    cdef void** owner = _owner(nd4py.UINT64, 3)
    if not _has_owner(owner):
        with gil:
            _keep_uint64_3d(owner, nd4py.new_array(nd4py.UINT64, 3, _ONES))
    return _view_uint64_3d(owner, tensor, data, 3)


cdef inline uint64_t[:, :, :, ::1] uint64_4d(const nd4py.Tensor* tensor) nogil:
    cdef void* data = nd4py.contiguous_data(tensor, nd4py.UINT64, 4)
    cdef void** owner = _owner(nd4py.UINT64, 4)
    if not _has_owner(owner):
        with gil:
            _keep_uint64_4d(owner, nd4py.new_array(nd4py.UINT64, 4, _ONES))
    return _view_uint64_4d(owner, tensor, data, 4)


cdef inline uint64_t[:, :, :, :, ::1] uint64_5d(const nd4py.Tensor* tensor) nogil:
    cdef void* data = nd4py.contiguous_data(tensor, nd4py.UINT64, 5)
    cdef void** owner = _owner(nd4py.UINT64, 5)
    if not _has_owner(owner):
        with gil:
            _keep_uint64_5d(owner, nd4py.new_array(nd4py.UINT64, 5, _ONES))
    return _view_uint64_5d(owner, tensor, data, 5)


cdef inline float[::1] float32_1d(const nd4py.Tensor* tensor) nogil:
    cdef void* data = nd4py.contiguous_data(tensor, nd4py.FLOAT32, 1)
    cdef void** owner = _owner(nd4py.FLOAT32, 1)
    if not _has_owner(owner):
        with gil:
            _keep_float32_1d(owner, nd4py.new_array(nd4py.FLOAT32, 1, _ONES))
    return _view_float32_1d(owner, tensor, data, 1)


cdef inline float[:, ::1] float32_2d(const nd4py.Tensor* tensor) nogil:
    cdef void* data = nd4py.contiguous_data(tensor, nd4py.FLOAT32, 2)
    cdef void** owner = _owner(nd4py.FLOAT32, 2)
    if not _has_owner(owner):
        with gil:
            _keep_float32_2d(owner, nd4py.new_array(nd4py.FLOAT32, 2, _ONES))
    return _view_float32_2d(owner, tensor, data, 2)


cdef inline float[:, :, ::1] float32_3d(const nd4py.Tensor* tensor) nogil:
    cdef void* data = nd4py.contiguous_data(tensor, nd4py.FLOAT32, 3)
    cdef void** owner = _owner(nd4py.FLOAT32, 3)
    if not _has_owner(owner):
        with gil:
            _keep_float32_3d(owner, nd4py.new_array(nd4py.FLOAT32, 3, _ONES))
    return _view_float32_3d(owner, tensor, data, 3)


cdef inline float[:, :, :, ::1] float32_4d(const nd4py.Tensor* tensor) nogil:
    cdef void* data = nd4py.contiguous_data(tensor, nd4py.FLOAT32, 4)
    cdef void** owner = _owner(nd4py.FLOAT32, 4)
    if not _has_owner(owner):
        with gil:
            _keep_float32_4d(owner, nd4py.new_array(nd4py.FLOAT32, 4, _ONES))
    return _view_float32_4d(owner, tensor, data, 4)


cdef inline float[:, :, :, :, ::1] float32_5d(const nd4py.Tensor* tensor) nogil:
    cdef void* data = nd4py.contiguous_data(tensor, nd4py.FLOAT32, 5)
    cdef void** owner = _owner(nd4py.FLOAT32, 5)
    if not _has_owner(owner):
        with gil:
            _keep_float32_5d(owner, nd4py.new_array(nd4py.FLOAT32, 5, _ONES))
    return _view_float32_5d(owner, tensor, data, 5)


cdef inline double[::1] float64_1d(const nd4py.Tensor* tensor) nogil:
    cdef void* data = nd4py.contiguous_data(tensor, nd4py.FLOAT64, 1)
    cdef void** owner = _owner(nd4py.FLOAT64, 1)
    if not _has_owner(owner):
        with gil:
            _keep_float64_1d(owner, nd4py.new_array(nd4py.FLOAT64, 1, _ONES))
    return _view_float64_1d(owner, tensor, data, 1)


cdef inline double[:, ::1] float64_2d(const nd4py.Tensor* tensor) nogil:
    cdef void* data = nd4py.contiguous_data(tensor, nd4py.FLOAT64, 2)
    cdef void** owner = _owner(nd4py.FLOAT64, 2)
    if not _has_owner(owner):
        with gil:
            _keep_float64_2d(owner, nd4py.new_array(nd4py.FLOAT64, 2, _ONES))
    return _view_float64_2d(owner, tensor, data, 2)


cdef inline double[:, :, ::1] float64_3d(const nd4py.Tensor* tensor) nogil:
    cdef void* data = nd4py.contiguous_data(tensor, nd4py.FLOAT64, 3)
    cdef void** owner = _owner(nd4py.FLOAT64, 3)
    if not _has_owner(owner):
        with gil:
            _keep_float64_3d(owner, nd4py.new_array(nd4py.FLOAT64, 3, _ONES))
    return _view_float64_3d(owner, tensor, data, 3)


cdef inline double[:, :, :, ::1] float64_4d(const nd4py.Tensor* tensor) nogil:
    cdef void* data = nd4py.contiguous_data(tensor, nd4py.FLOAT64, 4)
    cdef void** owner = _owner(nd4py.FLOAT64, 4)
    if not _has_owner(owner):
        with gil:
            _keep_float64_4d(owner, nd4py.new_array(nd4py.FLOAT64, 4, _ONES))
    return _view_float64_4d(owner, tensor, data, 4)


cdef inline double[:, :, :, :, ::1] float64_5d(const nd4py.Tensor* tensor) nogil:
    cdef void* data = nd4py.contiguous_data(tensor, nd4py.FLOAT64, 5)
    cdef void** owner = _owner(nd4py.FLOAT64, 5)
    if not _has_owner(owner):
        with gil:
            _keep_float64_5d(owner, nd4py.new_array(nd4py.FLOAT64, 5, _ONES))
    return _view_float64_5d(owner, tensor, data, 5)


cdef inline float complex[::1] complex64_1d(const nd4py.Tensor* tensor) nogil:
    cdef void* data = nd4py.contiguous_data(tensor, nd4py.COMPLEX64, 1)
    cdef void** owner = _owner(nd4py.COMPLEX64, 1)
    if not _has_owner(owner):
        with gil:
            _keep_complex64_1d(owner, nd4py.new_array(nd4py.COMPLEX64, 1, _ONES))
    return _view_complex64_1d(owner, tensor, data, 1)


cdef inline float complex[:, ::1] complex64_2d(const nd4py.Tensor* tensor) nogil:
    cdef void* data = nd4py.contiguous_data(tensor, nd4py.COMPLEX64, 2)
    cdef void** owner = _owner(nd4py.COMPLEX64, 2)
    if not _has_owner(owner):
        with gil:
            _keep_complex64_2d(owner, nd4py.new_array(nd4py.COMPLEX64, 2, _ONES))
    return _view_complex64_2d(owner, tensor, data, 2)


cdef inline float complex[:, :, ::1] complex64_3d(const nd4py.Tensor* tensor) nogil:
    cdef void* data = nd4py.contiguous_data(tensor, nd4py.COMPLEX64, 3)
    cdef void** owner = _owner(nd4py.COMPLEX64, 3)
    if not _has_owner(owner):
        with gil:
            _keep_complex64_3d(owner, nd4py.new_array(nd4py.COMPLEX64, 3, _ONES))
    return _view_complex64_3d(owner, tensor, data, 3)


cdef inline float complex[:, :, :, ::1] complex64_4d(const nd4py.Tensor* tensor) nogil:
    cdef void* data = nd4py.contiguous_data(tensor, nd4py.COMPLEX64, 4)
    cdef void** owner = _owner(nd4py.COMPLEX64, 4)
    if not _has_owner(owner):
        with gil:
            _keep_complex64_4d(owner, nd4py.new_array(nd4py.COMPLEX64, 4, _ONES))
    return _view_complex64_4d(owner, tensor, data, 4)


cdef inline float complex[:, :, :, :, ::1] complex64_5d(const nd4py.Tensor* tensor) nogil:
    cdef void* data = nd4py.contiguous_data(tensor, nd4py.COMPLEX64, 5)
    cdef void** owner = _owner(nd4py.COMPLEX64, 5)
    if not _has_owner(owner):
        with gil:
            _keep_complex64_5d(owner, nd4py.new_array(nd4py.COMPLEX64, 5, _ONES))
    return _view_complex64_5d(owner, tensor, data, 5)


cdef inline double complex[::1] complex128_1d(const nd4py.Tensor* tensor) nogil:
    cdef void* data = nd4py.contiguous_data(tensor, nd4py.COMPLEX128, 1)
    cdef void** owner = _owner(nd4py.COMPLEX128, 1)
    if not _has_owner(owner):
        with gil:
            _keep_complex128_1d(owner, nd4py.new_array(nd4py.COMPLEX128, 1, _ONES))
    return _view_complex128_1d(owner, tensor, data, 1)


cdef inline double complex[:, ::1] complex128_2d(const nd4py.Tensor* tensor) nogil:
    cdef void* data = nd4py.contiguous_data(tensor, nd4py.COMPLEX128, 2)
    cdef void** owner = _owner(nd4py.COMPLEX128, 2)
    if not _has_owner(owner):
        with gil:
            _keep_complex128_2d(owner, nd4py.new_array(nd4py.COMPLEX128, 2, _ONES))
    return _view_complex128_2d(owner, tensor, data, 2)


cdef inline double complex[:, :, ::1] complex128_3d(const nd4py.Tensor* tensor) nogil:
    cdef void* data = nd4py.contiguous_data(tensor, nd4py.COMPLEX128, 3)
    cdef void** owner = _owner(nd4py.COMPLEX128, 3)
    if not _has_owner(owner):
        with gil:
            _keep_complex128_3d(owner, nd4py.new_array(nd4py.COMPLEX128, 3, _ONES))
    return _view_complex128_3d(owner, tensor, data, 3)


cdef inline double complex[:, :, :, ::1] complex128_4d(const nd4py.Tensor* tensor) nogil:
    cdef void* data = nd4py.contiguous_data(tensor, nd4py.COMPLEX128, 4)
    cdef void** owner = _owner(nd4py.COMPLEX128, 4)
    if not _has_owner(owner):
        with gil:
            _keep_complex128_4d(owner, nd4py.new_array(nd4py.COMPLEX128, 4, _ONES))
    return _view_complex128_4d(owner, tensor, data, 4)


cdef inline double complex[:, :, :, :, ::1] complex128_5d(const nd4py.Tensor* tensor) nogil:
    cdef void* data = nd4py.contiguous_data(tensor, nd4py.COMPLEX128, 5)
    cdef void** owner = _owner(nd4py.COMPLEX128, 5)
    if not _has_owner(owner):
        with gil:
            _keep_complex128_5d(owner, nd4py.new_array(nd4py.COMPLEX128, 5, _ONES))
    return _view_complex128_5d(owner, tensor, data, 5)
