# Installs the loops of implicit_gemm.h.

cdef extern from "simd/implicit_gemm.h" nogil:
    void pack_terms_float32(char*, const char*, const Size*, Size, Size, Size)
    void pack_terms_float64(char*, const char*, const Size*, Size, Size, Size)
    void sum_patches_float32(
        int, char*, const char*, Size, const char*, const Size*, Size, const Size*, Size, const char*, Size,
        char*, Size
    )
    void sum_patches_float64(
        int, char*, const char*, Size, const char*, const Size*, Size, const Size*, Size, const char*, Size,
        char*, Size
    )
    void pick_patches_float32(int, char*, const char*, const Size*, Size, const Size*, Size, Size)
    void pick_patches_float64(int, char*, const char*, const Size*, Size, const Size*, Size, Size)

loops.patches[0] = PatchLoops(pack_terms_float32, sum_patches_float32, pick_patches_float32)
loops.patches[1] = PatchLoops(pack_terms_float64, sum_patches_float64, pick_patches_float64)
