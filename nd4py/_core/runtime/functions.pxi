# The element-wise functions by name. The loops of the chosen instruction set fill them in.

from libc.stdlib cimport calloc

cdef dict functions = {}


cdef ElementwiseFunction* define_function(str name, int arity, int cost) except NULL:
    cdef ElementwiseFunction* function
    if name not in functions:
        function = <ElementwiseFunction*>calloc(1, sizeof(ElementwiseFunction))
        if not function:
            raise MemoryError(f"cannot allocate the loops of {name}")
        function.arity, function.cost = arity, cost
        functions[name] = <size_t>function
    return <ElementwiseFunction*><size_t>functions[name]


cdef const ElementwiseFunction* find_function(str name) except NULL:
    return <const ElementwiseFunction*><size_t>functions[name]
