"""A time loop that calls a compiled function without the GIL."""

cimport nd4py as nd

import nd4py as nd

cdef struct Simulation:
    nd.Op* step
    const nd.Tensor* states
    Py_ssize_t steps


cdef int advance(void* job, Py_ssize_t first, Py_ssize_t last) except -1 nogil:
    cdef const Simulation* simulation = <Simulation*>job
    cdef const nd.Tensor* states = simulation.states
    cdef nd.Tensor* state
    cdef Py_ssize_t row
    for row in range(first, last):
        nd.check(nd.new_tensor(  # a view of one row
            &state, nd.dtype_of(states), nd.rank_of(states) - 1, nd.shape_of(states) + 1,
            <char*>nd.data_of(states) + row * nd.strides_of(states)[0], nd.strides_of(states) + 1
        ))
        try:
            for _ in range(simulation.steps):
                nd.check(nd.run(simulation.step, <const nd.Tensor**>&state, 1, &state, 1))
        finally:
            nd.free_tensor(state)
    return 0


def simulate(step, states, Py_ssize_t steps):
    """Return each of `states` after `state = step(state)` so many times, on nd4py's threads."""
    result = nd.array(states, ndmin=1)
    cdef Simulation simulation
    cdef Py_ssize_t count = len(result)
    simulation.states, simulation.steps = nd.writing(result), steps
    simulation.step = nd.compile_function(step)
    try:
        with nogil:
            nd.parallel_for(advance, &simulation, count, 1_000_000)
    finally:
        nd.free_op(simulation.step)
    return result
