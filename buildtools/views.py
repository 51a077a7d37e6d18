"""Write `nd4py/views.pxd`: Cython needs a function for each type and rank of memoryview."""

from __future__ import annotations

import itertools

C_TYPES = {
    "bool": "unsigned char",
    **{f"{sign}int{bits}": f"{sign}int{bits}_t" for bits in (8, 16, 32, 64) for sign in ("", "u")},
    "float32": "float",
    "float64": "double",
    "complex64": "float complex",
    "complex128": "double complex",
}
RANKS = range(1, 6)
HEAD = r'''# Typed memoryviews of contiguous tensors, without the GIL. The build writes this file.
#
# Cython reads a view's item size and format from its owner, and making an owner takes the GIL. So
# each kind of view has lasting owners, over one element, and a new view only points elsewhere.

from libc.stdint cimport {integers}

cimport nd4py


cdef extern from "nd4py.h" nogil:
    """
    /* Threads count their views in the owner, so those with distant stacks use different ones. */
    static inline void **nd4py_owner(int dtype, int rank)
    {{
        static void *owners[16][ND4PY_COMPLEX128 + 1][{ranks}];
        return &owners[(uintptr_t)&dtype / (8 << 20) % 16][dtype][rank - 1];
    }}
    static const Py_ssize_t nd4py_ones[] = {{{ones}}};
    #define nd4py_has_owner(owner) (__atomic_load_n(owner, __ATOMIC_ACQUIRE) != NULL)
    #define nd4py_keep(owner, view) __extension__({{ \\
        __PYX_INC_MEMVIEW(&(view), 1); \\
        __atomic_store_n(owner, (void *)(view).memview, __ATOMIC_RELEASE); \\
    }})
    #define nd4py_view(owner, tensor, address, rank) __extension__({{ \\
        __Pyx_memviewslice nd4py_slice; \\
        memset(&nd4py_slice, 0, sizeof nd4py_slice); \\
        nd4py_slice.memview = (__typeof__(nd4py_slice.memview))__atomic_load_n(owner, __ATOMIC_ACQUIRE); \\
        nd4py_slice.data = (char *)(address); \\
        memcpy(nd4py_slice.shape, nd4py_loaded()->shape_of(tensor), (rank) * sizeof(Py_ssize_t)); \\
        memcpy(nd4py_slice.strides, nd4py_loaded()->strides_of(tensor), (rank) * sizeof(Py_ssize_t)); \\
        memset(nd4py_slice.suboffsets, -1, (rank) * sizeof(Py_ssize_t)); \\
        __PYX_INC_MEMVIEW(&nd4py_slice, 0); \\
        nd4py_slice; \\
    }})
    """
    const Py_ssize_t* _ONES "nd4py_ones"
    void** _owner "nd4py_owner"(int dtype, int rank) noexcept
    bint _has_owner "nd4py_has_owner"(void** owner) noexcept
'''
DECLARATIONS = """\
    void _keep_{name} "nd4py_keep"(void**, {view}) noexcept
    {view} _view_{name} "nd4py_view"(void**, const nd4py.Tensor*, void*, int) noexcept
"""
FUNCTION = """

cdef inline {view} {name}(const nd4py.Tensor* tensor) nogil:
    cdef void* data = nd4py.contiguous_data(tensor, nd4py.{code}, {rank})
    cdef void** owner = _owner(nd4py.{code}, {rank})
    if not _has_owner(owner):
        with gil:
            _keep_{name}(owner, nd4py.new_array(nd4py.{stand_in}, {rank}, _ONES))
    return _view_{name}(owner, tensor, data, {rank})
"""


def generate_views() -> str:
    """Return the file's text."""
    kinds = [
        {
            "name": f"{dtype}_{rank}d",
            "view": f"{C_TYPES[dtype]}[{':, ' * (rank - 1)}::1]",
            "code": dtype.upper(),
            "stand_in": dtype.replace("bool", "uint8").upper(),
            "rank": rank,
        }
        for dtype, rank in itertools.product(C_TYPES, RANKS)
    ]
    integers = ", ".join(sorted(c_type for c_type in C_TYPES.values() if "int" in c_type))
    head = HEAD.format(integers=integers, ranks=len(RANKS), ones=", ".join("1" * len(RANKS)))
    return head + "".join(
        text.format(**kind) for text in (DECLARATIONS, FUNCTION) for kind in kinds
    )
