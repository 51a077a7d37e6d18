"""The calls that embedding.py times."""

cimport nd4py as nd

import numpy


def add_with_nd4py(a, b, c, Py_ssize_t count):
    cdef const nd.Tensor* inputs[2]
    cdef nd.Tensor* out = nd.writing(c)
    inputs[0], inputs[1] = nd.reading(a), nd.reading(b)
    cdef nd.Op* add = nd.find_op("add", None)
    try:
        for _ in range(count):
            nd.check(nd.run(add, inputs, 2, &out, 1))
    finally:
        nd.free_op(add)


def add_with_numpy(a, b, c, Py_ssize_t count):
    add = numpy.add
    for _ in range(count):
        add(a, b, out=c)
