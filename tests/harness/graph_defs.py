"""Writes TensorFlow graphs as text, without TensorFlow."""

import numpy as np

FLOAT, INT = "type: DT_FLOAT", "type: DT_INT32"


def node(name, op, *inputs, field="node", **attributes):
    parts = [f'input: "{x}"' for x in inputs]
    parts += [f'attr {{ key: "{key}" value {{ {value} }} }}' for key, value in attributes.items()]
    return f'{field} {{ name: "{name}" op: "{op}" {" ".join(parts)} }}\n'


def dims(*sizes):
    return " ".join(f"dim {{ size: {n} }}" for n in sizes)


def tensor(dtype, sizes, values):
    return f"tensor {{ dtype: DT_{dtype} tensor_shape {{ {dims(*sizes)} }} {values} }}"


def const(name, value, *controls, **more):
    kind, field = (
        ("INT32", "int_val") if np.asarray(value).dtype.kind == "i" else ("FLOAT", "float_val")
    )
    listed = tensor(kind, np.shape(value), f"{field}: {np.ravel(value).tolist()}")
    return node(name, "Const", *controls, value=listed, **more)


def placeholder(name, *sizes, dtype=FLOAT):
    return node(name, "Placeholder", dtype=dtype, shape=f"shape {{ {dims(*sizes)} }}")


def function(name, arguments, results, *nodes):
    signature = [f'input_arg {{ name: "{x}" }}' for x in arguments]
    signature += [f'output_arg {{ name: "r{n}" }}' for n in range(len(results))]
    returns = [f'ret {{ key: "r{n}" value: "{x}" }}' for n, x in enumerate(results)]
    body = " ".join([*(x.replace("node", "node_def", 1) for x in nodes), *returns])
    return f'function {{ signature {{ name: "{name}" {" ".join(signature)} }} {body} }}'


def calls(**names):
    return {key: f'func {{ name: "{name}" }}' for key, name in names.items()}


DENSE = (
    placeholder("x", -1, 2)
    + const("w", [[1.0, 2.0], [3.0, 4.0]])
    + node("product", "MatMul", "x", "w", transpose_b="b: true", T=FLOAT, _class='s: "note"')
    + node("y", "LeakyRelu", "product")
)


def switch():
    return (
        placeholder("x"),
        placeholder("p", dtype="type: DT_BOOL"),
        node("s", "Switch", "x", "p"),
        node("log", "Log", "s:1"),
        node("checked", "CheckNumerics", "log", message='s: "the log"'),
        node("pivot", "Identity", "s"),
        const("seven", 7.0, "^pivot"),
        node("m", "Merge", "checked", "seven"),
    )


def frame():
    inside = {"frame_name": 's: "powers"'}
    nodes = [placeholder("x"), placeholder("n", dtype=INT), const("zero", 0)]
    nodes += node("array", "TensorArrayV3", "zero", dtype=FLOAT, dynamic_size="b: true")
    nodes += [
        node(f"{x}_in", "Enter", x, is_constant="b: true", **inside) for x in ("x", "n", "array")
    ]
    for name, start, following in (
        ("i", "zero", "add"),
        ("v", "x", "mul"),
        ("f", "array:1", "write"),
    ):
        nodes += (
            node(f"{name}0", "Enter", start, **inside),
            node(f"{name}1", "NextIteration", following),
        )
        nodes += (
            node(f"{name}m", "Merge", f"{name}0", f"{name}1"),
            node(f"{name}s", "Switch", f"{name}m", "go"),
        )
        nodes += node(name, "Identity", f"{name}s:1"), node(f"{name}_out", "Exit", f"{name}s")
    return (
        *nodes,
        node("less", "Less", "im", "n_in"),
        node("go", "LoopCond", "less"),
        const("one", 1, "^i"),
        node("add", "Add", "i", "one"),
        node("mul", "Mul", "v", "x_in"),
        node("write", "TensorArrayWriteV3", "array_in", "i", "v", "f"),
        node("size", "TensorArraySizeV3", "array", "f_out"),
        const("step", 1),
        node("places", "Range", "zero", "size", "step"),
        node("y", "TensorArrayGatherV3", "array", "places", "f_out"),
    )


def functions():
    library = [
        function("small", "vk", ["less:z:0"], node("less", "Less", "v", "k")),
        function(
            "step", "vk", ["m:z:0", "k"], const("w", 3.0), node("m", "Mul", "v", "w:output:0")
        ),
        function("best", "v", ["top:indices:0"], node("top", "TopK", "v", k="i: 1")),
        function("none", "v", ["c:output:0"], const("c", [-1, -1])),
    ]
    return (
        *(placeholder(name) for name in "xk"),
        placeholder("v", -1),
        node("loop", "While", "x", "k", **calls(cond="small", body="step")),
        node("y", "If", "x", "v", **calls(then_branch="best", else_branch="none")),
        node("direct", "best", "v"),
        f"library {{ {' '.join(library)} }}",
    )
