# The element-wise functions by name. The loops of the chosen instruction set fill them in.

from libc.stdlib cimport calloc

cdef dict functions = {}


cdef Function* define_function(str name, int arity, int cost) except NULL:
    cdef Function* function
    if name not in functions:
        function = <Function*>calloc(1, sizeof(Function))
        if not function:
            raise MemoryError(f"cannot allocate the loops of {name}")
        function.arity, function.cost = arity, cost
        functions[name] = <size_t>function
    return <Function*><size_t>functions[name]


cdef const Function* find_function(str name) except NULL:
    return <const Function*><size_t>functions[name]
