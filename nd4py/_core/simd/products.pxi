# Installs the matrix products of product.h.

cdef extern from "simd/product.h" nogil:
    Size product_scratch(Size k, Size row_bytes)

    ctypedef struct Strided:
        char* data
        Size row_stride
        Size column_stride

    void product_float32(Strided c, Strided a, Strided b, Size m, Size n, Size k, char* scratch)
    void product_float64(Strided c, Strided a, Strided b, Size m, Size n, Size k, char* scratch)
    void product_int32(Strided c, Strided a, Strided b, Size m, Size n, Size k, char* scratch)
    void product_int64(Strided c, Strided a, Strided b, Size m, Size n, Size k, char* scratch)

loops.products[FLOAT32] = <Product>product_float32
loops.products[FLOAT64] = <Product>product_float64
loops.products[INT32] = loops.products[UINT32] = <Product>product_int32
loops.products[INT64] = loops.products[UINT64] = <Product>product_int64
loops.product_scratch = product_scratch
