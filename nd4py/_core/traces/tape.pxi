# The tape of reverse mode: it records ops, and walks them backwards. _transforms/autodiff/tape.py derives from it.
#
# A record refers to the variables of its op only by their slots. So a value is freed as soon as the user's
# function drops it, unless a rule will read it.

@cython.final
cdef class Record:
    """One use of an op, with the fields of a `Node`. An array that no rule reads is there only in shape and type."""

    cdef readonly Op opdef
    cdef readonly list inputs
    cdef readonly tuple outputs, attrs, needs
    cdef readonly object location, pullback
    cdef list sources  # the slot of each input that is needed
    cdef Size slot  # of the first output


cdef object drop_values(object x):
    """Its elements are NaN, so that a rule which reads them after all gives no plausible number."""
    if type(x) is not NDArray:
        return x
    cdef NDArray hollow = new_header(&(<NDArray>x).tensor)
    memset(hollow.tensor.strides, 0, hollow.tensor.rank * sizeof(Size))
    hollow.tensor.data = <char*>memset(hollow.inline_data, 255 * (hollow.tensor.dtype > UINT64), 16)
    hollow.state, hollow.read_only = CONSTANT, True
    return hollow


cdef bint is_unshared(list totals, Size slot) noexcept:
    """Whether a gradient is a contiguous array whose memory nothing else can reach.

    It counts references, so the caller must hold none of its own.
    """
    cdef PyObject* x = <PyObject*>totals[slot]
    if type(<object>x) is not NDArray or not is_uniquely_referenced(x) or (<NDArray>x).read_only:
        return False
    cdef PyObject* holder = x
    if type((<NDArray>x).owner) is NDArray:
        holder = <PyObject*>(<NDArray>x).owner
    return (
        is_uniquely_referenced(holder) and (<NDArray>holder).owner is None and not get_state(<NDArray>holder)
        and size_of(&(<NDArray>holder).tensor) == size_of(&(<NDArray>x).tensor) and is_contiguous(&(<NDArray>x).tensor)
    )


cdef inline bint is_alike(object a, object b) noexcept:
    if type(a) is not NDArray or type(b) is not NDArray:
        return False
    cdef const Tensor* x = &(<NDArray>a).tensor
    return x.dtype == (<NDArray>b).tensor.dtype and is_same_shape(x, &(<NDArray>b).tensor)


cdef class TapeBase:
    """A subclass gives what needs the ops themselves: the methods that are called here with an underscore."""

    cdef type variable_type
    cdef object find_residuals
    cdef list records
    cdef Size slot_count
    cdef public bint borrows  # only if it is walked at once; later, another thread could write while a kernel reads

    def __init__(self, type variable_type not None, find_residuals):
        self.variable_type, self.find_residuals, self.records = variable_type, find_residuals, []

    def owns(self, x):
        """Return whether `x` is a variable of this tape."""
        return self.has(x)

    cdef inline bint has(self, object x) noexcept:
        return type(x) is self.variable_type and (<Variable>x)._graph is self

    def unwrap(self, x):
        """Return the value that `x` stands for, or `x` if it is not of this tape."""
        return (<Variable>x)._value if self.has(x) else x

    cdef Variable add_variable(self, object value, bint weak, Size slot):
        cdef Variable made = new_variable(self.variable_type, self, get_dtype(value), get_dims(value))
        made._value, made._weak, made.slot = value, weak, slot
        return made

    def watch(self, value, bint weak=False):
        """Return a variable for a value that nobody will change."""
        self.slot_count += 1
        return self.add_variable(value, weak, self.slot_count - 1)

    def freeze(self, x):
        """Return a value that later writes to `x` do not reach."""
        return self.keep(x)

    cdef object keep(self, object x):
        if type(x) is not NDArray:
            return x
        cdef NDArray kept = borrow(<NDArray>x) if self.borrows else None
        return self._snapshot(x) if kept is None else kept

    def clear(self):
        """Let go of what was recorded."""
        self.records = []

    def _process_op(self, Op op not None, list inputs not None, tuple attrs, bint weak=False):
        if op.kernel is None and op.grad is None and not op.no_grad:
            return self._process_composite(op, inputs, attrs, weak)
        result = op.apply([(<Variable>x)._value if self.has(x) else x for x in inputs], attrs)
        return result if op.no_grad else self.add_record(op, inputs, attrs, weak, result, None)

    def record(self, Op op not None, list inputs not None, tuple attrs, bint weak, result, pullback):
        """Note that an op gave a result, and return that with variables for its floats."""
        return self.add_record(op, inputs, attrs, weak, result, pullback)

    cdef object add_record(self, Op op, list inputs, tuple attrs, bint weak, object result, object pullback):
        cdef tuple outputs = result if type(result) is tuple else (result,)
        cdef Size place, count = len(inputs)
        cdef list needs = [self.has(x) for x in inputs]
        cdef bint is_needed = False
        shapes = op.shape_only
        if shapes.stop != 0:
            for place in range(count)[shapes]:
                needs[place] = False
        for x in outputs:
            is_needed |= is_inexact(x)
        if not is_needed or True not in needs:
            return result
        cdef Record record = Record.__new__(Record)
        record.opdef, record.attrs, record.needs, record.pullback = op, attrs, tuple(needs), pullback
        record.inputs, record.sources, record.slot = [], [], self.slot_count
        cdef tuple reads = (
            (pullback is None,) * (count + 1) if pullback is not None or not op.is_built_in
            else self.find_residuals(op, attrs, record.needs)
        )
        for place in range(count):
            x = inputs[place]
            record.sources.append((<Variable>x).slot if needs[place] else None)
            value = (<Variable>x)._value if self.has(x) else x
            record.inputs.append(drop_values(value) if not reads[place] else value if value is not x else self.keep(x))
        # The caller may change the integer results.
        record.outputs = tuple(
            [drop_values(x) if not reads[count] else x if is_inexact(x) else self.keep(x) for x in outputs]
        )
        if type(outputs[0]) is not NDArray:
            record.location = self._locate()
        self.records.append(record)
        self.slot_count += len(outputs)
        if type(result) is not tuple:
            return self.add_variable(result, weak, record.slot)
        return tuple([
            self.add_variable(outputs[place], weak, record.slot + place) if is_inexact(outputs[place])
            else outputs[place] for place in range(len(outputs))
        ])

    def backward(self, seeds, sources, bint retain_graph=False, bint owned=False):
        """Carry the gradient of each seeded result back to the sources. A seed may be None.

        Unless the caller will come again, each value is let go as soon as it has served. With `owned`, nothing
        else refers to the arrays among the gradients.
        """
        self._closed = True
        cdef Totals totals = Totals(self)
        cdef set wanted = {(<Variable>x).slot for x in sources if self.has(x)}
        cdef list records = list(self.records) if retain_graph else self.records
        cdef Record record
        cdef Size slot
        for x, grad in seeds:
            if grad is not None and self.has(x):
                totals.add((<Variable>x).slot, grad)
        outer = open_traces.location
        try:
            while records:
                record = records.pop()
                grads = [
                    totals.take(slot, slot in wanted) for slot in range(record.slot, record.slot + len(record.outputs))
                ]
                if record.location is not None:
                    open_traces.location = record.location
                self.pull_back(record, grads, totals)
                if record.location is not None:
                    open_traces.location = outer
        finally:
            open_traces.location = outer
        grad = grads = None
        return [totals.give((<Variable>x).slot, owned) if self.has(x) else None for x in sources]

    cdef int pull_back(self, Record record, list grads, Totals totals) except -1:
        cdef Op op = record.opdef
        cdef Size place
        for grad in grads:
            if grad is not None:
                break
        else:
            return 0
        if record.needs[0] and op.name in GATHERS and op.is_built_in:
            return totals.add_gathered(record.sources[0], record, grad)
        rules = op.grad
        if type(rules) is not tuple or op.kernel is None or len(grads) != 1 or op.gives_tuple:
            found = self._pull_back(record, grads)
            for place in range(len(record.inputs)):
                if found[place] is not None and record.needs[place]:
                    totals.add(record.sources[place], found[place])
            return 0
        cdef tuple arguments = (grad, record.outputs[0], *record.inputs)
        cdef dict attributes = op.name_attrs(record.attrs) if op.attr_count else None
        for place in range(len(record.inputs)):
            rule = (<tuple>rules)[place]
            if rule is not None and record.needs[place]:
                found = rule(*arguments) if attributes is None else rule(*arguments, **attributes)
                if found is not None:
                    x = record.inputs[place]
                    totals.add(record.sources[place], found if is_alike(found, x) else self._unbroadcast(found, x))
        return 0


cdef frozenset GATHERS = frozenset(["index", "pick", "take"])


def is_gather(node) -> bool:
    """Whether a node reads some elements of its first input."""
    return node.opdef.name in GATHERS and node.opdef.is_built_in


@cython.final
cdef class Totals:
    """The gradient so far for each slot of a tape.

    That of a gather is added to just the places that it read. In a graph it waits for a total to be added to,
    which may spare an array of zeros.
    """

    cdef TapeBase tape
    cdef list totals
    cdef dict waiting

    def __cinit__(self, TapeBase tape):
        self.tape, self.totals, self.waiting = tape, [None] * tape.slot_count, {}

    cdef int add(self, Size slot, object grad) except -1:
        if self.totals[slot] is None:
            self.totals[slot] = grad
        elif is_unshared(self.totals, slot) and is_alike(self.totals[slot], grad):
            self.totals[slot] += grad
        else:
            self.totals[slot] = self.totals[slot] + grad
        return 0

    cdef int add_gathered(self, Size slot, Record gather, object grad) except -1:
        if self.totals[slot] is None and type(grad) is not NDArray:
            self.waiting.setdefault(slot, []).append((gather, grad))
            return 0
        return self.scatter(slot, gather, grad)

    cdef int scatter(self, Size slot, Record gather, object grad) except -1:
        cdef bint is_in_place = is_unshared(self.totals, slot)
        outer = open_traces.location
        open_traces.location = gather.location or outer
        try:
            self.totals[slot] = self.tape._scatter_onto(self.totals[slot], gather, grad, is_in_place)
        finally:
            open_traces.location = outer
        return 0

    cdef object take(self, Size slot, bint keeps):
        if self.waiting:
            for gather, grad in self.waiting.pop(slot, ()):
                self.scatter(slot, gather, grad)
        total = self.totals[slot]
        if not keeps:
            self.totals[slot] = None
        return total

    cdef object give(self, Size slot, bint owned):
        self.take(slot, True)
        if not owned or type(self.totals[slot]) is not NDArray:
            return self.totals[slot]
        if not (<NDArray>self.totals[slot]).tensor.rank:
            return self.totals[slot][()]
        if not is_unshared(self.totals, slot):
            self.totals[slot] = self.totals[slot].copy()
        return self.totals[slot]
