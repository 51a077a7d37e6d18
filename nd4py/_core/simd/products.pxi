# Installs the matrix products of product.h.

cdef extern from "simd/product.h" nogil:
    enum: PANEL_BYTES
    Size product_scratch(Size k, Size row_bytes)
    # Their signatures are `Product` and `Packer`, with structs of the same layout.
    void product_float32()
    void product_float64()
    void product_int32()
    void product_int64()
    void dots_float32()
    void dots_float64()
    void dots_int32()
    void dots_int64()
    void pack_all_float32()
    void pack_all_float64()

loops.products[FLOAT32] = <Product>product_float32
loops.products[FLOAT64] = <Product>product_float64
loops.products[INT32] = loops.products[UINT32] = <Product>product_int32
loops.products[INT64] = loops.products[UINT64] = <Product>product_int64
loops.dots[FLOAT32], loops.dots[FLOAT64] = <Product>dots_float32, <Product>dots_float64
loops.dots[INT32] = loops.dots[UINT32] = <Product>dots_int32
loops.dots[INT64] = loops.dots[UINT64] = <Product>dots_int64
loops.packers[0], loops.packers[1] = <Packer>pack_all_float32, <Packer>pack_all_float64
loops.product_scratch, loops.panel_bytes = product_scratch, PANEL_BYTES
