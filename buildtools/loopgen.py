"""Write the typed loops around the scalar functions of the kernels.

The convention is described in nd4py/_core/simd/loops.pxi.
"""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator
from pathlib import Path

SIGNATURE = re.compile(
    r"^cdef inline (?P<result>\w+) (?P<symbol>op_(?P<name>\w+?)(?:__\w+)?)"
    r"\((?P<parameters>[^)]*)\) noexcept nogil:(?P<notes>.*)$",
    re.MULTILINE,
)
FUSED = re.compile(r"^ctypedef fused (\w+):\n((?:    \w+\n)+)", re.MULTILINE)
HALVES = ("float16", "bfloat16")

HEADER = """
cdef extern from "simd/lanes.h" nogil:
    const bint PACKS_LANES
    void narrow_block(void* to, const void* x, int size, int from_size)
"""

# A loop's output is either apart from its inputs or exactly one of them.
LOOP = """
cdef void {loop}(Size n, char* out, const char* a, const char* b, const char* c) noexcept nogil:
    cdef Size i
    for i in range(n):
        (<{result}*>out)[i] = {expression}
"""

# Results that are narrower than the inputs are first computed at the inputs' width.
NARROWING_LOOP = """
cdef void {loop}(Size n, char* out, const char* a, const char* b, const char* c) noexcept nogil:
    cdef {wide} block[32]
    cdef Size i, j, done = 0
    while PACKS_LANES and done + 32 <= n:
        for j in range(32):
            i = done + j
            block[j] = <{wide}>({expression})
        narrow_block(<{result}*>out + done, block, sizeof({result}), sizeof({wide}))
        done += 32
    for i in range(done, n):
        (<{result}*>out)[i] = {expression}
"""

NARROWING_CAST = """
cdef void {loop}(Size n, char* out, const char* a, const char* b, const char* c) noexcept nogil:
    cdef Size i, done = 0
    while PACKS_LANES and done + 32 <= n:
        narrow_block(<{result}*>out + done, <const {source}*>a + done, sizeof({result}), sizeof({source}))
        done += 32
    for i in range(done, n):
        (<{result}*>out)[i] = (<const {source}*>a)[i]
"""

# A unary function whose rare huge arguments get a second pass, so the first must not overwrite them.
TWO_PASS_LOOP = """
cdef void {loop}(Size n, char* out, const char* a, const char* b, const char* c) noexcept nogil:
    cdef {type} saved[256]
    cdef {type} limit = {limit}(<{type}>0)
    cdef {flags} margin
    cdef const {type}* x
    cdef {type}* y
    cdef Size i, count, start = 0
    while start < n:
        count, margin = min(n - start, 256), 0
        x, y = <const {type}*>a + start, <{type}*>out + start
        if out == a:
            x = <const {type}*>memcpy(saved, x, count * sizeof({type}))
        for i in range(count):
            margin |= <{flags}>headroom[{type}](x[i], limit)
            y[i] = {call}(x[i])
        for i in range(count if margin < 0 else 0):
            if magnitude[{type}](x[i]) > limit:
                y[i] = <{type}>math.{name}(x[i])
        start += count
"""

# A unary function with a quick form, which gives the same bits for a block without rare arguments.
QUICK_LOOP = """
cdef void {loop}(Size n, char* out, const char* a, const char* b, const char* c) noexcept nogil:
    cdef {flags} rare
    cdef Size i, end, start = 0
    while start < n:
        end, rare = min(n, start + 256), 0
        for i in range(start, end):
            rare |= <{flags}>rarity_for_{name}[{type}]((<const {type}*>a)[i])
        if rare < 0:
            for i in range(start, end):
                (<{type}*>out)[i] = {call}((<const {type}*>a)[i])
        else:
            for i in range(start, end):
                (<{type}*>out)[i] = quick_{name}[{type}]((<const {type}*>a)[i])
        start = end
"""

# A function with a fast path, which does a block with the same bits, or else says so and keeps its inputs.
FAST_PATH_LOOP = """
cdef void {loop}(Size n, char* out, const char* a, const char* b, const char* c) noexcept nogil:
    cdef Size i, end, start = 0
    while start < n:
        end = min(n, start + BLOCK)
        if not fast_path_{symbol}[{type}](end - start, <{type}*>out + start, <{type}*>a + start, <{type}*>b + start):
            for i in range(start, end):
                (<{type}*>out)[i] = {expression}
        start = end
"""

# A binary function with a form for a second operand of one value, which gives the same bits or else says so.
UNIFORM_LOOP = """
cdef void {loop}(Size n, char* out, const char* a, const char* b, const char* c) noexcept nogil:
    cdef bint known = <size_t>c == UNIFORM
    cdef Size i, end, start = 0
    while start < n:
        end = n if known else min(n, start + BLOCK)
        if not (
            end - start >= {least} and (known or is_uniform(b + start * sizeof({type}), end - start, sizeof({type})))
            and uniform_{symbol}[{type}](end - start, <{type}*>out + start, <{type}*>a + start, (<{type}*>b)[start])
        ):
            for i in range(start, end):
                (<{type}*>out)[i] = {expression}
        start = end
"""

# A binary function with one operand, `value`, that is the same along each row.
ROW_LOOP = """
cdef void {loop}(Size rows, Size columns, char* out, const char* a, const char* values) noexcept nogil:
    cdef Size row, i
    cdef {type} value
    for row in range(rows):
        value = (<const {type}*>values)[row]
        for i in range(row * columns, (row + 1) * columns):
            (<{type}*>out)[i] = {call}({arguments})
"""

# Lanes of a fixed width make a fold vectorise without reordering it behind our back. Halving long
# rows keeps the error of a float sum logarithmic.
FOLDS = """
cdef {type} {loop}_run(const {type}* x, Size n) noexcept nogil:
    cdef {type} lanes[{lanes}]
    cdef {type} result = x[0]
    cdef Size i, j, done = 1
    if n > 64 * {lanes}:
        done = (n // 2 + {lanes} - 1) // {lanes} * {lanes}
        return {call}({loop}_run(x, done), {loop}_run(x + done, n - done))
{screen}    if n >= {lanes}:
        for j in range({lanes}):
            lanes[j] = x[j]
        done = {lanes}
        while done + 4 * {lanes} <= n:
            for j in range({lanes}):
                lanes[j] = {call}(lanes[j], {call}({call}({runs[0]}, {runs[1]}), {call}({runs[2]}, {runs[3]})))
            done += 4 * {lanes}
        while done + {lanes} <= n:
            for j in range({lanes}):
                lanes[j] = {call}(lanes[j], x[done + j])
            done += {lanes}
{merge_lanes}
        result = lanes[0]
    for i in range(done, n):
        result = {call}(result, x[i])
    return result


cdef void {loop}_rows(char* out, const char* x, Size rows, Size columns, Size stride) noexcept nogil:
    cdef Size row = 0, i = 0
    cdef {type} a, b, c, d
    cdef {type}* results = <{type}*>out
    while columns < {lanes} and row + 4 <= rows:  # short rows go abreast, so that no sum waits for itself
        i = 0
        a, b, c, d = {rows[0]}, {rows[1]}, {rows[2]}, {rows[3]}
        for i in range(1, columns):
            a, b = {call}(a, {rows[0]}), {call}(b, {rows[1]})
            c, d = {call}(c, {rows[2]}), {call}(d, {rows[3]})
        results[row], results[row + 1], results[row + 2], results[row + 3] = a, b, c, d
        row += 4
    for row in range(row, rows):
        results[row] = {loop}_run(<const {type}*>(x + row * stride), columns)


cdef void {loop}_columns(char* out, const char* x, Size rows, Size columns, Size stride) noexcept nogil:
    cdef Size row = 1, i
    cdef {type}* total = <{type}*>out
    memcpy(out, x, columns * sizeof({type}))
    while row + 4 <= rows:
        for i in range(columns):
            total[i] = {call}(total[i], {call}({call}({rows[0]}, {rows[1]}), {call}({rows[2]}, {rows[3]})))
        row += 4
    for row in range(row, rows):
        {loop}(columns, out, out, x + row * stride, NULL)
"""

SCREEN = """\
    if screened_{name}[{type}](x, n, &result):
        return result
"""

MERGE_LANES = """\
        for j in range({half}):
            lanes[j] = {call}(lanes[j], lanes[j + {half}])"""

TAKE_LANES = """
        if done + {half} <= n:
            for j in range({half}):
                lanes[j] = {call}(lanes[j], x[done + j])
            done += {half}"""

SEARCH = """
cdef Size search_{type}(const char* x, Size n, const char* value) noexcept nogil:
    return {search}[{type}](<const {type}*>x, n, (<const {type}*>value)[0])

loops.searches[{code}] = search_{type}
"""


# Two steps of arithmetic in one pass over a tile. "subtract_from" is c - x.
STEPS = {
    "add": "{} + {}",
    "subtract": "{} - {}",
    "multiply": "{} * {}",
    "subtract_from": "{1} - {0}",
    "weigh": "op_weigh({}, {})",
    "weigh_from": "op_weigh({1}, {0})",
}
PAIR = """
cdef inline floating op_{first}_then_{second}(floating a, floating b, floating c) noexcept nogil:
    return {expression}
"""


def pairs() -> Iterator[str]:
    """Yield the scalar functions that fused kernels use for two steps at once."""
    for first, second in itertools.product(list(STEPS)[:3], STEPS):
        expression = STEPS[second].format(f"({STEPS[first].format('a', 'b')})", "c")
        yield PAIR.format(first=first, second=second, expression=expression)


def fused_types(declarations: Path) -> dict[str, list[str]]:
    """Return the members of each fused type."""
    return {name: body.split() for name, body in FUSED.findall(declarations.read_text())}


def code_of(c_type: str) -> str:
    """Return the name of the dtype code for a C type."""
    return "BOOL" if c_type == "bool8" else c_type.upper()


def element(c_type: str, pointer: str) -> str:
    """Return the expression for element i behind a `char*`."""
    return f"(<const {c_type}*>{pointer})[i]"


def count_bits(c_type: str) -> int:
    """Return the width of a C type."""
    return int(re.sub(r"\D", "", c_type))


def plain_loop(loop: str, source: str, result: str, expression: str) -> str:
    """Return the loop that evaluates an expression in elements of the type `source`."""
    bits, is_integral = count_bits(source), "int" in result or result == "bool8"
    # A cast from a float to a narrow integer goes through int32.
    wide = 32 if "float" in source and result != "bool8" else bits
    template = LOOP
    if is_integral and bits in (32, 64) and "complex" not in source and count_bits(result) < wide:
        template = NARROWING_CAST if expression == element(source, "a") else NARROWING_LOOP
    return template.format(
        loop=loop, source=source, result=result, wide=f"int{wide}", expression=expression
    )


def folds(loop: str, call: str, c_type: str, screened: str) -> str:
    """Return the reductions along rows and columns by one binary function."""
    lanes = 1024 // count_bits(c_type)
    halves = [lanes >> level for level in range(1, lanes.bit_length())]
    steps = [(MERGE_LANES + TAKE_LANES * (half >= 8), half) for half in halves]
    return FOLDS.format(
        loop=loop,
        call=call,
        type=c_type,
        lanes=lanes,
        screen=SCREEN.format(name=screened, type=c_type) if screened else "",
        merge_lanes="\n".join(step.format(half=half, call=call) for step, half in steps),
        runs=[f"x[done + {k * lanes} + j]" for k in range(4)],
        rows=[element(c_type, f"(x + (row + {k}) * stride)") for k in range(4)],
    )


def function_loops(source: str, fused: dict[str, list[str]]) -> Iterator[str]:
    """Yield the loops, and the lines that install them, for each scalar function in `source`."""
    for match in SIGNATURE.finditer(source):
        declared = [parameter.split()[0] for parameter in match["parameters"].split(",")]
        family = declared[-1]
        cost = re.search(r"cost (\d+)", match["notes"])
        limit = re.search(r"libm beyond (\w+)", match["notes"])
        for member in fused.get(family, [family]):
            result, *inputs = (member if t == family else t for t in (match["result"], *declared))
            loop = f"loop_{match['name']}_{member}"
            call = f"{match['symbol']}[{member}]" if family in fused else match["symbol"]
            arguments = ", ".join(map(element, inputs, "abc"))
            if limit or "quick" in match["notes"]:
                yield (TWO_PASS_LOOP if limit else QUICK_LOOP).format(
                    loop=loop,
                    type=member,
                    flags=member.replace("float", "int"),
                    limit=limit and limit[1],
                    call=call,
                    name=match["name"],
                )
            elif "fast path" in match["notes"] or "uniform" in match["notes"]:
                yield (UNIFORM_LOOP if "uniform" in match["notes"] else FAST_PATH_LOOP).format(
                    loop=loop,
                    type=member,
                    symbol=match["symbol"][3:],
                    expression=f"{call}({arguments})",
                    least=1 if cost and int(cost[1]) >= 16 else 16,
                )
            else:
                yield plain_loop(loop, member, result, f"{call}({arguments})")
            reductions = "NULL, NULL"
            if "reduces" in match["notes"]:
                screened = "screened" in match["notes"] and member in fused["floating"]
                yield folds(loop, call, member, match["name"] * screened)
                reductions = f"{loop}_rows, {loop}_columns"
            row_loops = "NULL, NULL"
            if "by rows" in match["notes"] and member in fused["floating"]:
                row_loops = f"{loop}_first, {loop}_second"
                x = element(member, "a")
                for side, pair in (("first", f"value, {x}"), ("second", f"{x}, value")):
                    yield ROW_LOOP.format(
                        loop=f"{loop}_{side}", type=member, call=call, arguments=pair
                    )
            codes = ", ".join(map(code_of, [*inputs, member, member][:3]))
            yield (
                f"define_function({match['name']!r}, {len(inputs)}, {cost[1] if cost else 1})"
                f".variants[{code_of(member)}] = "
                f"Variant({loop}, {reductions}, {row_loops}, [{codes}], {code_of(result)})\n"
            )


def cast_expression(source: str, target: str) -> str:
    """Return the expression that converts element i of `a`."""
    x = element(source, "a")
    if source == target:
        return x
    if source in HALVES:
        x, source = f"from_{source}({x})", "float32"
    if target == "bool8":
        return f"{x} != 0"
    if source == "bool8":
        x = f"<uint8>({x} != 0)"
    if target.startswith("complex") and source.startswith(("float", "complex")):
        return (
            f"make_{target}({x}, 0)" if "float" in source else f"make_{target}({x}.real, {x}.imag)"
        )
    if source.startswith("complex"):
        x, source = f"{x}.real", "float32" if source == "complex64" else "float64"
    if target in HALVES:
        if source.endswith("int64"):
            x = f"integer_to_odd[{source}]({x})"
        exact = source == "float32" or source.endswith(("8", "16"))
        return f"to_{target}(<float32>{x})" if exact else f"to_{target}(round_to_odd(<float64>{x}))"
    if source.startswith("float") and "int" in target:
        wide = {"uint32": "int64", "int64": "int64", "uint64": "uint64"}
        x = f"to_{wide[target]}({x})" if target in wide else f"to_int32[{source}]({x})"
    return x if "int" in target else f"<{target}>{x}"  # a store truncates an integer


def searches(search: str, members: list[str]) -> Iterator[str]:
    """Yield the typed forms of a search."""
    for member in members:
        yield SEARCH.format(search=search, type=member, code=code_of(member))


def simd_extras(fused: dict[str, list[str]]) -> Iterator[str]:
    """Yield the casts between all data types, and the searches."""
    everything = ["bool8", *fused["real"], *HALVES, *fused["complexes"]]
    for source, target in itertools.product(everything, repeat=2):
        loop = f"cast_{source}_{target}"
        yield plain_loop(loop, source, target, cast_expression(source, target))
        yield f"loops.casts[{code_of(source)}][{code_of(target)}] = {loop}\n"
    yield "use_half_instructions()\n"
    yield from searches("search", fused["real"])
    yield (source := "".join(pairs()))
    yield from function_loops(source, fused)


def generate_loops(core: Path) -> Iterator[tuple[str, str]]:
    """Yield the name and the text of each generated include."""
    fused = fused_types(core / "scalars.pxd")
    kernel_extras = searches("search_complex", fused["complexes"])
    for package, extras in (("simd", simd_extras(fused)), ("kernels", kernel_extras)):
        source = "\n".join(path.read_text() for path in sorted((core / package).rglob("*.pxi")))
        parts = [HEADER, *function_loops(source, fused), *extras]
        yield f"generated_{package}.pxi", "\n".join(parts)
