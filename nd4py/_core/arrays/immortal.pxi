# Without a GIL, threads that count references to one object take its cache line from each other, which costs more
# than a small op. So the objects that every call touches, and that last as long as the process, are immortal there.

cpdef make_immortal(x):
    """Stop counting the references to an object and to its parts, on free-threaded Python."""
    if not FREE_THREADED:
        return
    cdef Op op
    if type(x) is tuple:
        for item in <tuple>x:
            make_immortal(item)
    elif type(x) is OpFunction:
        make_immortal((<OpFunction>x)._opdef)
    elif isinstance(x, Op):
        op = x
        for item in (op.name, op.c_name, op.kernel, op.names, op.defaults, op.choices):
            make_immortal(item)
    set_immortal(x)


if FREE_THREADED:
    functions = [x for x in globals().values() if type(x) is type(asarray)]
    for shared in (operators, DATA_TYPES, *functions, *vars(Operand).values(), *vars(NDArray).values()):
        make_immortal(shared)
