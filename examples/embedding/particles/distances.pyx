# cython: boundscheck=False, wraparound=False
"""A new op: the distances between two sets of points."""

cimport nd4py as nd
from libc.math cimport sqrt
from nd4py.views cimport float64_2d

import nd4py as nd


cdef int infer(nd.Call* call, const nd.Tensor** inputs) except -1 nogil:
    nd.require(call, 0, nd.FLOAT64, 2)
    nd.require(call, 1, nd.FLOAT64, 2)
    cdef const Py_ssize_t* x = nd.shape_of(inputs[0])
    cdef const Py_ssize_t* y = nd.shape_of(inputs[1])
    if x[1] != y[1] and x[1] >= 0 and y[1] >= 0:  # -1 is a size that a graph does not know yet
        with gil:
            raise nd.ShapeError(f"pairwise_distances: y must have {x[1]} columns, as x has, got {y[1]}")
    cdef Py_ssize_t[2] shape = [x[0], y[0]]
    return nd.set_output(call, 0, nd.FLOAT64, 2, shape)


cdef int compute(nd.Call* call, const nd.Tensor** inputs, nd.Tensor** outputs) except -1 nogil:
    cdef const double[:, ::1] x = float64_2d(inputs[0])
    cdef const double[:, ::1] y = float64_2d(inputs[1])
    cdef double[:, ::1] out = float64_2d(outputs[0])
    cdef double softening = nd.real_setting(call, "softening"), total
    cdef Py_ssize_t i, j, k
    for i in range(x.shape[0]):
        for j in range(y.shape[0]):
            total = softening * softening
            for k in range(x.shape[1]):
                total += (x[i, k] - y[j, k]) * (x[i, k] - y[j, k])
            out[i, j] = sqrt(total)
    return 0


def gradient(grad, out, x, y, **_settings):
    pull = nd.where(out > 0, grad, 0) / nd.where(out > 0, out, 1)  # a point does not pull itself
    return pull.sum(1, keepdims=True) * x - pull @ y, pull.sum(0)[:, None] * y - pull.T @ x


pairwise_distances = nd.register_op(
    "particles.pairwise_distances",
    nd.make_kernel(infer, compute, 2, 1, 0, NULL),
    inputs=["x", "y"],
    settings={"softening": 0.0},
    gradient=gradient,
    doc="Return the distance from each row of `x` to each row of `y`, `softening` apart in one more dimension.",
)
