# Installs the mask and sort loops of selection.h.

cdef extern from "simd/selection.h" nogil:
    Size pack_bits(uint64* bits, const char* mask, Size n)
    void compress(char* out, const char* x, const uint64* bits, Size count, Size size)
    void list_choices()
    void encode_32(char* to, const char* x, Size n, int64 flip, bint floats, bint merges_zeros)
    void encode_64(char* to, const char* x, Size n, int64 flip, bint floats, bint merges_zeros)
    void decode_32(char* keys, Size n, int64 flip, bint floats)
    void decode_64(char* keys, Size n, int64 flip, bint floats)
    int64 middle_key_32(const char* keys, Size n)
    int64 middle_key_64(const char* keys, Size n)
    Size partition_32(char* keys, Size n, int64 pivot)
    Size partition_64(char* keys, Size n, int64 pivot)
    void order_32(char* keys, Size n, Size low, Size high)
    void order_64(char* keys, Size n, Size low, Size high)
    bint is_sorted_32(const char* keys, Size n)
    bint is_sorted_64(const char* keys, Size n)

list_choices()
loops.pack_bits, loops.compress = pack_bits, compress
loops.sorters[0] = Sorter(4, encode_32, decode_32, middle_key_32, partition_32, order_32, is_sorted_32)
loops.sorters[1] = Sorter(8, encode_64, decode_64, middle_key_64, partition_64, order_64, is_sorted_64)
