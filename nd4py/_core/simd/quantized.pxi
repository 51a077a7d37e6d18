# Installs the products of low precision. The structs in their signatures have the same layout.

cdef extern from "simd/integer_gemm.h" nogil:
    bint has_byte_dots()
    Size measure_integer_row(Size k)
    void pack_ones(char* to, Size k)
    void pack_shorts(char* to, const char* x, Size k, int is_signed, int zero)
    void pack_bytes(char* to, const char* x, Size k, int is_signed, int zero)
    void multiply_shorts()
    void multiply_bytes()

cdef extern from "simd/integer_panels.h" nogil:
    enum: PANEL_ROWS
    void fill_integer_panel(char* panel, const char* rows, Size k)
    void multiply_byte_panels()

cdef extern from "simd/bfloat16_gemm.h" nogil:
    bint has_bfloat16_dots()
    int has_tiny_bfloat16(const uint16* x, Size count)
    void pair_terms()
    void product_bfloat16_pairs()

cdef extern from "simd/grouped_weights.h" nogil:
    int spread_row(float32* to, const float32* x, Size k, int bits)
    Size measure_spread_row(Size k)
    void dequantize_rows()
    void dots_grouped()

loops.integers = IntegerLoops(measure_integer_row, pack_ones, pack_shorts, <IntegerGemm>multiply_shorts, 0, NULL, NULL)
if has_byte_dots():
    loops.integers = IntegerLoops(
        measure_integer_row, pack_ones, pack_bytes, <IntegerGemm>multiply_bytes, PANEL_ROWS, fill_integer_panel,
        <IntegerGemm>multiply_byte_panels
    )
loops.bfloat16.product = NULL
if has_bfloat16_dots():
    loops.bfloat16 = Bfloat16Loops(has_tiny_bfloat16, <PairTerms>pair_terms, <Gemm>product_bfloat16_pairs)
loops.grouped = GroupedLoops(<Dequantize>dequantize_rows, measure_spread_row, spread_row, <GroupedDots>dots_grouped)
