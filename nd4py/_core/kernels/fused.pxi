# A primitive that runs a tile program written by the graph compiler.
# Input 0 gives only the shape that the program runs over: its domain.

from cpython.mem cimport PyMem_Calloc, PyMem_Free

cdef tuple OPCODES = ("load", "apply", "apply_by_row", "spread", "fold_rows", "fold_all")

cdef enum:
    PER_ELEMENT, PER_ROW, OVERALL

cdef struct Port:  # an operand of the program: the inputs after the first, then the outputs
    int extent
    int rank  # of the node that reads or writes it; axes beyond its extent have size 1
    int dtype
    int input  # which of the call's inputs; 0 for an output

cdef struct Fusion:
    Program program
    Port* ports
    int input_ports


cdef inline void shape_port(Tensor* out, const Port* port, const Tensor* domain) noexcept nogil:
    cdef int axis, covered = 0 if port.extent == OVERALL else domain.rank - port.extent
    out.rank, out.dtype = port.rank, port.dtype
    for axis in range(port.rank):
        out.shape[axis] = domain.shape[axis] if axis < covered else 1


cdef int infer_fused(Call* call) noexcept nogil:
    cdef const Fusion* fusion = <const Fusion*>call.primitive.data
    cdef Size index
    for index in range(call.output_count):
        shape_port(call.outputs[index], &fusion.ports[fusion.input_ports + index], call.inputs[0])
    return 0


cdef int execute_fused(Call* call) noexcept nogil:
    cdef const Fusion* fusion = <const Fusion*>call.primitive.data
    cdef const Tensor* domain = call.inputs[0]
    cdef const Port* ports = fusion.ports
    cdef Size size = size_of(domain), count = fusion.input_ports + call.output_count, index
    cdef Size shape[MAX_RANK]
    cdef Tensor target = Tensor(NULL, &shape[0], NULL, 0, BOOL)
    cdef Tensor* out
    if size < 0:
        return fail(call, SHAPE_ERROR, "shape %S is too large: its size overflows 64 bits", domain)
    if size == 0:  # rows are never empty, so only overall sums have anything to write
        for index in range(call.output_count):
            out = call.outputs[index]
            memset(out.data, 0, size_of(out) * itemsize(out.dtype))
        return 0
    cdef Walk* operands = <Walk*>borrow(call, count, sizeof(Walk))
    if not operands:
        return -1
    for index in range(count):
        if index < fusion.input_ports:
            shape_port(&target, &ports[index], domain)
            walk_broadcast(&operands[index], call.inputs[ports[index].input], &target)
        else:
            walk_begin(&operands[index], call.outputs[index - fusion.input_ports])
            walk_add(&operands[index], size, operands[index].itemsize)
    cdef Size columns = (
        domain.shape[domain.rank - 1] if fusion.program.whole_rows else shortest_run(operands, count, size)
    )
    cdef Size tiles = tile_count(&fusion.program, operands, size // columns, columns)
    for index in range(fusion.input_ports, count):
        if ports[index].extent == OVERALL and tiles > 1:
            operands[index].data = borrow(call, tiles, operands[index].itemsize)
    if call.error or run_program(call, &fusion.program, operands, size // columns, columns) < 0:
        return -1
    for index in range(fusion.input_ports, count):
        out = call.outputs[index - fusion.input_ports]
        if operands[index].data != out.data and fold_packed(
            call, &ADD.variants[out.dtype], operands[index].data, 1, tiles, 1, out.data, NULL
        ) < 0:
            return -1
    return 0


cdef int count_fused(Call* call) noexcept nogil:
    return call.primitive.outputs


cdef class Fused(Kernel):
    """`code` holds (opcode, per_row, arguments, operand, buffer, dtype, function) for each
    instruction, and `ports` (extent, rank, dtype, input) for each operand."""

    cdef Fusion fusion

    def __init__(self, list code, list ports, int cost):
        cdef Instruction* steps = <Instruction*>PyMem_Calloc(len(code), sizeof(Instruction))
        cdef Program* program = &self.fusion.program
        cdef int index
        program[0] = Program(steps, len(code), 0, 1, cost, False)
        self.fusion.ports = <Port*>PyMem_Calloc(len(ports), sizeof(Port))
        if not steps or not self.fusion.ports:
            raise MemoryError("cannot allocate a fused kernel")
        for index, (opcode, per_row, arguments, operand, buffer, dtype, function) in enumerate(code):
            a, b, c = (*arguments, 0, 0, 0)[:3]
            steps[index] = Instruction(
                OPCODES.index(opcode), per_row, a, b, c, operand, buffer, itemsize(CODES[dtype]),
                <void*><size_t>function
            )
            program.buffers = max(program.buffers, steps[index].buffer + 1)
            program.widest = max(program.widest, steps[index].itemsize)
            program.whole_rows |= steps[index].per_row
        for index, (extent, rank, dtype, source) in enumerate(ports):
            self.fusion.ports[index] = Port(
                ("element", "row", "overall").index(extent), rank, CODES[dtype], source
            )
            self.fusion.input_ports += source > 0
        self.primitive = Primitive(
            infer_fused, NULL, execute_fused, count_fused, len(ports) - self.fusion.input_ports, 0, &self.fusion
        )

    def __dealloc__(self):
        PyMem_Free(<void*>self.fusion.program.code)
        PyMem_Free(self.fusion.ports)


def cast_loop(source, target) -> int:
    """The loop that converts between two data types, for a fused kernel."""
    return <size_t>loops.casts[<int>CODES[source]][<int>CODES[target]]
