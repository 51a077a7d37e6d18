# Installs the matrix products of gemm.h.

cdef extern from "simd/gemm.h" nogil:
    enum: PANEL_BYTES
    Size product_scratch(Size k, Size row_bytes)
    # Their signatures are `Gemm` and `Packer`, with structs of the same layout.
    void product_float32()
    void product_float64()
    void product_int32()
    void product_int64()
    void dots_float32()
    void dots_float64()
    void dots_float16()
    void dots_bfloat16()
    void dots_int32()
    void dots_int64()
    void pack_all_float32()
    void pack_all_float64()

loops.products[FLOAT32] = <Gemm>product_float32
loops.products[FLOAT64] = <Gemm>product_float64
loops.products[INT32] = loops.products[UINT32] = <Gemm>product_int32
loops.products[INT64] = loops.products[UINT64] = <Gemm>product_int64
loops.dots[FLOAT32], loops.dots[FLOAT64] = <Gemm>dots_float32, <Gemm>dots_float64
loops.dots[FLOAT16], loops.dots[BFLOAT16] = <Gemm>dots_float16, <Gemm>dots_bfloat16
loops.dots[INT32] = loops.dots[UINT32] = <Gemm>dots_int32
loops.dots[INT64] = loops.dots[UINT64] = <Gemm>dots_int64
loops.packers[0], loops.packers[1] = <Packer>pack_all_float32, <Packer>pack_all_float64
loops.product_scratch, loops.panel_bytes = product_scratch, PANEL_BYTES
