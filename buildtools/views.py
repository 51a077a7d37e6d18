"""Write `nd4py/views.pxd`: Cython needs a declaration for each type and rank of memoryview."""

from __future__ import annotations

C_TYPES = {
    "bool": "uint8_t",
    **{f"{sign}int{bits}": f"{sign}int{bits}_t" for bits in (8, 16, 32, 64) for sign in ("", "u")},
    "float32": "float",
    "float64": "double",
    "complex64": "float complex",
    "complex128": "double complex",
}
RANKS = range(1, 6)
TEMPLATE = '''\
# Typed memoryviews of contiguous tensors, without the GIL. `make generate` writes this file.
# A view borrows: it lasts as long as its tensor, and cannot become a Python object.

from libc.stdint cimport {integers}

from nd4py cimport Tensor


cdef extern from "nd4py.h" nogil:
    """
    /* Cython counts no references for a view whose owner is None, and takes no owner for an error. */
    #define nd4py_view(tensor, dtype, rank) __extension__({{ \\\\
        const nd4py_tensor *nd4py_viewed = (tensor); \\\\
        __Pyx_memviewslice nd4py_slice; \\\\
        memset(&nd4py_slice, 0, sizeof nd4py_slice); \\\\
        nd4py_slice.data = (char *)nd4py_loaded()->contiguous_data(nd4py_viewed, dtype, rank); \\\\
        for (int nd4py_axis = 0; nd4py_slice.data && nd4py_axis < (rank); nd4py_axis++) {{ \\\\
            nd4py_slice.memview = (__typeof__(nd4py_slice.memview))(void *)Py_None; \\\\
            nd4py_slice.shape[nd4py_axis] = nd4py_loaded()->shape_of(nd4py_viewed)[nd4py_axis]; \\\\
            nd4py_slice.strides[nd4py_axis] = nd4py_loaded()->strides_of(nd4py_viewed)[nd4py_axis]; \\\\
            nd4py_slice.suboffsets[nd4py_axis] = -1; \\\\
        }} \\\\
        nd4py_slice; \\\\
    }})
    #if !defined(__clang__)  /* GCC warns of a count in None, on the path that Cython skips for None */
    #pragma GCC diagnostic ignored "-Wstringop-overflow"
    #endif
{macros}
    """
{declarations}
'''


def views() -> str:
    """Return the file's text."""
    macros, declarations = [], []
    for dtype, c_type in C_TYPES.items():
        for rank in RANKS:
            name, axes = f"{dtype}_{rank}d", ", ".join([":"] * (rank - 1) + ["::1"])
            macros.append(
                f"    #define nd4py_{name}(x) nd4py_view(x, ND4PY_{dtype.upper()}, {rank})"
            )
            declarations.append(f'    {c_type}[{axes}] {name} "nd4py_{name}"(const Tensor* tensor)')
    integers = ", ".join(sorted({c_type for c_type in C_TYPES.values() if "int" in c_type}))
    return TEMPLATE.format(
        integers=integers, macros="\n".join(macros), declarations="\n".join(declarations)
    )
