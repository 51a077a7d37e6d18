# The C type of each data type, and the families that kernels are written over.
# The loop generator reads the fused types below.

cdef extern from "platform.h" nogil:
    ctypedef unsigned char bool8 "uint8_t"
    ctypedef signed char int8 "int8_t"
    ctypedef unsigned char uint8 "uint8_t"
    ctypedef short int16 "int16_t"
    ctypedef unsigned short uint16 "uint16_t"
    ctypedef int int32 "int32_t"
    ctypedef unsigned int uint32 "uint32_t"
    ctypedef long long int64 "int64_t"
    ctypedef unsigned long long uint64 "uint64_t"
    ctypedef long long int128 "__int128"
    ctypedef unsigned long long uint128 "__uint128_t"

    const bint HAS_FMA "ND_HAS_FMA"
    const bint IS_X86 "ND_IS_X86"
    float fma32 "nd_fma32"(float a, float b, float c)
    double fma64 "nd_fma64"(double a, double b, double c)
    uint32 bits32 "nd_bits32"(float x)
    uint64 bits64 "nd_bits64"(double x)
    float real32 "nd_real32"(uint32 bits)
    double real64 "nd_real64"(uint64 bits)
    int leading_zeros "__builtin_clzll"(uint64 x)
    int trailing_zeros "__builtin_ctzll"(uint64 x)
    void prefetch "__builtin_prefetch"(const void* address)

ctypedef Py_ssize_t Size
ctypedef uint16 float16
ctypedef uint16 bfloat16
ctypedef float float32
ctypedef double float64
ctypedef float complex complex64
ctypedef double complex complex128

# Cython's own conversions to a complex type compute x + y * I, which turns an infinite y into a
# NaN real part and loses the sign of a zero. Use these instead of casts.
cdef extern from "platform.h" nogil:
    complex64 make_complex64 "nd_complex64"(double real, double imaginary)
    complex128 make_complex128 "nd_complex128"(double real, double imaginary)

ctypedef fused floating:
    float32
    float64

ctypedef fused complexes:
    complex64
    complex128

ctypedef fused integer:
    int8
    uint8
    int16
    uint16
    int32
    uint32
    int64
    uint64

ctypedef fused real:
    int8
    uint8
    int16
    uint16
    int32
    uint32
    int64
    uint64
    float32
    float64

# For copies, which need only the item size.
ctypedef fused word:
    uint8
    uint16
    uint32
    uint64
