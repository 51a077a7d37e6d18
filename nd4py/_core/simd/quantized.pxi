# Installs the products of integer_gemm.h and grouped_weights.h. The structs in their signatures have the same layout.

cdef extern from "simd/integer_gemm.h" nogil:
    bint has_byte_dots()
    Size measure_integer_row(Size k)
    void pack_ones(char* to, Size k)
    void pack_shorts(char* to, const char* x, Size k, int is_signed, int zero)
    void pack_bytes(char* to, const char* x, Size k, int is_signed, int zero)
    void multiply_shorts()
    void multiply_bytes()

cdef extern from "simd/grouped_weights.h" nogil:
    int spread_row(float32* to, const float32* x, Size k, int bits)
    Size measure_spread_row(Size k)
    void dequantize_rows()
    void dots_grouped()

loops.integers = IntegerLoops(measure_integer_row, pack_ones, pack_shorts, <IntegerGemm>multiply_shorts)
if has_byte_dots():
    loops.integers.pack, loops.integers.multiply = pack_bytes, <IntegerGemm>multiply_bytes
loops.grouped = GroupedLoops(<Dequantize>dequantize_rows, measure_spread_row, spread_row, <GroupedDots>dots_grouped)
