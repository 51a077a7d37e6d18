# SciPy's LAPACK, found on first use. A routine has one wrapper for all four types, so the wrappers
# see matrices as bytes. Each works on one column-major matrix and gives LAPACK's `info`.

from cpython.pycapsule cimport PyCapsule_GetName, PyCapsule_GetPointer

from nd4py._core.lazy_imports import import_lock

cdef enum:
    GETRF, GETRS, TRTRS, POTRF, GEQRF, ORGQR, SYEVD, GESDD, GEEV, ROUTINES

cdef tuple ROUTINE_NAMES = ("getrf", "getrs", "trtrs", "potrf", "geqrf", "orgqr", "syevd", "gesdd", "geev")
cdef dict COMPLEX_NAMES = {"orgqr": "ungqr", "syevd": "heevd"}
cdef void* routines[DTYPES][ROUTINES]
cdef Size lapack_loaded = 0

ctypedef void* Any
ctypedef void (*Takes5)(Any, Any, Any, Any, Any) noexcept nogil
ctypedef void (*Takes6)(Any, Any, Any, Any, Any, Any) noexcept nogil
ctypedef void (*Takes8)(Any, Any, Any, Any, Any, Any, Any, Any) noexcept nogil
ctypedef void (*Takes9)(Any, Any, Any, Any, Any, Any, Any, Any, Any) noexcept nogil
ctypedef void (*Takes10)(Any, Any, Any, Any, Any, Any, Any, Any, Any, Any) noexcept nogil
ctypedef void (*Takes11)(Any, Any, Any, Any, Any, Any, Any, Any, Any, Any, Any) noexcept nogil
ctypedef void (*Takes13)(Any, Any, Any, Any, Any, Any, Any, Any, Any, Any, Any, Any, Any) noexcept nogil
ctypedef void (*Takes14)(Any, Any, Any, Any, Any, Any, Any, Any, Any, Any, Any, Any, Any, Any) noexcept nogil
ctypedef void (*Takes15)(Any, Any, Any, Any, Any, Any, Any, Any, Any, Any, Any, Any, Any, Any, Any) noexcept nogil

cdef struct LapackArgs:
    int dtype
    int m  # a is m x n
    int n
    int k  # the lesser of them
    int width  # the columns of b: right-hand sides, or vectors if any are wanted
    int height  # the rows of c
    int work_size  # -1 asks for the best one, as work[0]
    int real_size
    int integer_size
    Size factored  # the offset in its input of the matrix whose LU factors are in a
    char* a
    char* b
    char* c
    char* values
    char* work
    char* reals
    int* integers


cdef int find_routines() except -1:
    cdef int dtype, routine
    from scipy.linalg import cython_lapack

    for dtype in range(FLOAT32, DTYPES):
        for routine, name in enumerate(ROUTINE_NAMES):
            name = "sdcz"[dtype - FLOAT32] + (COMPLEX_NAMES.get(name, name) if dtype >= COMPLEX64 else name)
            capsule = cython_lapack.__pyx_capi__[name]
            signature = PyCapsule_GetName(capsule).decode()
            if not signature.endswith(", int *)"):
                raise ImportError(f"linalg: needs a SciPy whose LAPACK has 32-bit integers, got {signature}")
            routines[dtype][routine] = PyCapsule_GetPointer(capsule, PyCapsule_GetName(capsule))
    atomic_store(&lapack_loaded, 1)
    return 0


cdef int load_lapack(Call* call) noexcept with gil:
    try:
        with delay_exit, import_lock:
            if not atomic_load(&lapack_loaded):  # else other threads may be reading the table
                find_routines()
    except BaseException as error:
        return fail_with(call, error)
    return 0


cdef inline char* letter(const char* options, int choice) noexcept nogil:
    return <char*>options + choice


cdef int getrf(LapackArgs* p) noexcept nogil:
    cdef int info = 0
    (<Takes6>routines[p.dtype][<int>GETRF])(&p.n, &p.n, p.a, &p.n, p.integers, &info)
    return info


cdef int getrs(LapackArgs* p) noexcept nogil:
    cdef int info = 0
    (<Takes9>routines[p.dtype][<int>GETRS])(letter("N", 0), &p.n, &p.width, p.a, &p.n, p.integers, p.b, &p.n, &info)
    return info


cdef int trtrs(LapackArgs* p, bint lower, bint unit) noexcept nogil:
    cdef int info = 0
    (<Takes10>routines[p.dtype][<int>TRTRS])(
        letter("UL", lower), letter("N", 0), letter("NU", unit), &p.n, &p.width, p.a, &p.n, p.b, &p.n, &info
    )
    return info


cdef int potrf(LapackArgs* p) noexcept nogil:
    cdef int info = 0
    (<Takes5>routines[p.dtype][<int>POTRF])(letter("L", 0), &p.n, p.a, &p.n, &info)
    return info


cdef int geqrf(LapackArgs* p) noexcept nogil:
    cdef int info = 0
    (<Takes8>routines[p.dtype][<int>GEQRF])(&p.m, &p.n, p.a, &p.m, p.values, p.work, &p.work_size, &info)
    return info


cdef int orgqr(LapackArgs* p) noexcept nogil:
    cdef int info = 0
    (<Takes9>routines[p.dtype][<int>ORGQR])(&p.m, &p.width, &p.k, p.b, &p.m, p.values, p.work, &p.work_size, &info)
    return info


cdef int syevd(LapackArgs* p) noexcept nogil:
    """The vectors replace a."""
    cdef void* routine = routines[p.dtype][<int>SYEVD]
    cdef char* job = letter("NV", p.width > 0)
    cdef int info = 0
    if p.dtype >= COMPLEX64:
        (<Takes13>routine)(
            job, letter("L", 0), &p.n, p.a, &p.n, p.values, p.work, &p.work_size, p.reals, &p.real_size,
            p.integers, &p.integer_size, &info
        )
    else:
        (<Takes11>routine)(
            job, letter("L", 0), &p.n, p.a, &p.n, p.values, p.work, &p.work_size, p.integers, &p.integer_size, &info
        )
    return info


cdef int gesdd(LapackArgs* p) noexcept nogil:
    """U goes to b, and Vh to c."""
    cdef void* routine = routines[p.dtype][<int>GESDD]
    cdef char* job = letter("NSA", (p.width > 0) + (max(p.width, p.height) > p.k))
    cdef int info = 0, height = max(p.height, 1)
    if p.dtype >= COMPLEX64:
        (<Takes15>routine)(
            job, &p.m, &p.n, p.a, &p.m, p.values, p.b, &p.m, p.c, &height, p.work, &p.work_size, p.reals,
            p.integers, &info
        )
    else:
        (<Takes14>routine)(
            job, &p.m, &p.n, p.a, &p.m, p.values, p.b, &p.m, p.c, &height, p.work, &p.work_size, p.integers, &info
        )
    return info


cdef int geev(LapackArgs* p) noexcept nogil:
    """The vectors go to b. For a real matrix, the values' imaginary parts go to `reals`."""
    cdef void* routine = routines[p.dtype][<int>GEEV]
    cdef char* job = letter("NV", p.width > 0)
    cdef int info = 0, one = 1
    if p.dtype >= COMPLEX64:
        (<Takes14>routine)(
            letter("N", 0), job, &p.n, p.a, &p.n, p.values, p.c, &one, p.b, &p.n, p.work, &p.work_size, p.reals, &info
        )
    else:
        (<Takes14>routine)(
            letter("N", 0), job, &p.n, p.a, &p.n, p.values, p.reals, p.c, &one, p.b, &p.n, p.work, &p.work_size, &info
        )
    return info
