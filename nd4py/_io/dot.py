"""Pictures of graphs: Graphviz's language, and a view for notebooks."""

from __future__ import annotations

import html
import itertools
import subprocess
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from nd4py._core.lazy_imports import import_lock
from nd4py._ir.graph import Node
from nd4py._ir.variable import SDVariable, VariableType
from nd4py._prims.opdef import get_public_shape

if TYPE_CHECKING:
    from nd4py._samediff.samediff import SameDiff


_MOST_LINES = 800  # of a drawing in a notebook; the time of a layout grows fast with its size
_MOST_ROWS = 200
_MOST_LETTERS = 200
_DEEPEST_SCOPE = 16
_COLOURS = {
    VariableType.PLACEHOLDER: "#cfe8ff",
    VariableType.VARIABLE: "#ffe3b3",
    VariableType.CONSTANT: "#e6e6e6",
    VariableType.ARRAY: "#ffffff",
}
_LOSS_COLOUR = "#ffd0d0"


def _make_printable(text: str) -> str:
    text = text if len(text) <= _MOST_LETTERS else f"{text[: _MOST_LETTERS - 3]}..."
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def _quote(*lines: str) -> str:
    """Return lines as one string of the language, in which backslashes and entities are special."""
    escapes = {ord("\\"): "\\\\", ord('"'): '\\"', ord("&"): "&amp;"}
    return '"' + "\\n".join(_make_printable(line).translate(escapes) for line in lines) + '"'


def _format_type(x: SDVariable) -> str:
    return f"{x.dtype} {get_public_shape(x)}"


class _Drawing:
    """A box for each variable. Boxes have numbers for names, so users' text is only in labels."""

    def __init__(self, losses: Sequence[SDVariable]) -> None:
        self.losses, self.numbers = set(losses), itertools.count()
        self.edges: list[str] = []

    def draw_graph(
        self, variables: Sequence[SDVariable], boxes: dict[SDVariable, str]
    ) -> Iterator[str]:
        boxes.update((x, f"n{next(self.numbers)}") for x in variables)
        scopes: dict[Any, Any] = {}
        for x in variables:
            *path, name = x.name.split("/", _DEEPEST_SCOPE)
            scope = scopes
            for part in path:
                scope = scope.setdefault(part, {})
            scope[x] = name
        yield from self._draw_scope(scopes, boxes)

    def _draw_cluster(self, label: str, style: str) -> str:
        return f"subgraph cluster{next(self.numbers)} {{ label={_quote(label)}; style={style};"

    def _draw_scope(self, members: dict[Any, Any], boxes: dict[SDVariable, str]) -> Iterator[str]:
        for key, value in members.items():
            if isinstance(key, str):
                yield self._draw_cluster(key, "rounded")
                yield from self._draw_scope(value, boxes)
                yield "}"
            else:
                yield from self._draw_variable(key, value, boxes)

    def _draw_variable(
        self, x: SDVariable, name: str, boxes: dict[SDVariable, str]
    ) -> Iterator[str]:
        node = x._node
        kind, detail = x.variable_type, node.opdef.op_name if node else ""
        if x._constant is not None:
            kind = VariableType.CONSTANT
            detail = str(x._constant) if x._constant.size == 1 else ""
        elif not (name or node):
            kind, detail = VariableType.PLACEHOLDER, "input"  # of a body
        titles = dict.fromkeys(filter(None, [name, detail]))
        colour = _LOSS_COLOUR if x in self.losses else _COLOURS[kind]
        yield f'{boxes[x]} [label={_quote(*titles, _format_type(x))}, fillcolor="{colour}"];'
        if node and x is node.outputs[0]:
            self.edges += [f"{boxes[source]} -> {boxes[x]};" for source in node.inputs]
            yield from self._draw_bodies(node, boxes[x])
        elif node:  # an op's inputs are drawn once, however many outputs it has
            self.edges.append(f"{boxes[node.outputs[0]]} -> {boxes[x]} [style=dotted, dir=none];")

    def _draw_bodies(self, node: Node, box: str) -> Iterator[str]:
        for number, body in enumerate(getattr(node.opdef, "bodies", ())):
            sides = (x for inner in body.nodes for x in (*inner.inputs, *inner.outputs))
            boxes: dict[SDVariable, str] = {}
            yield self._draw_cluster(f"{node.opdef.op_name}: body {number}", "dashed")
            yield from self.draw_graph(
                list(dict.fromkeys([*body.inputs, *sides, *body.outputs])), boxes
            )
            yield "}"
            self.edges += [f"{boxes[x]} -> {box} [style=dashed];" for x in body.outputs]


def _wrap_lines(graph: SameDiff) -> Iterator[str]:
    drawing = _Drawing(graph._losses)
    yield "digraph {"
    yield 'graph [fontname="Helvetica", fontsize=10, labeljust=l];'
    yield 'node [shape=box, style="rounded,filled", fontname="Helvetica", fontsize=10];'
    yield from drawing.draw_graph(graph.variables(), {})
    yield from drawing.edges
    yield "}\n"


def to_dot(graph: SameDiff) -> str:
    """Return the graph in Graphviz's language."""
    return "\n".join(_wrap_lines(graph))


def _render_svg(graph: SameDiff) -> str | None:
    """Return a drawing, if the graph is small enough and Graphviz is there."""
    lines = list(itertools.islice(_wrap_lines(graph), _MOST_LINES + 1))
    if len(lines) > _MOST_LINES:
        return None
    try:
        with import_lock:
            import graphviz
    except ImportError:
        return None
    try:
        text = graphviz.pipe_string("dot", "svg", "\n".join(lines), encoding="utf-8", quiet=True)
    except (graphviz.ExecutableNotFound, subprocess.CalledProcessError):
        return None
    return text[text.index("<svg") :]  # type: ignore[no-any-return]


def _render_table(graph: SameDiff) -> str:
    def row(tag: str, *cells: str) -> str:
        return f"<tr>{''.join(f'<{tag}>{html.escape(_make_printable(x))}</{tag}>' for x in cells)}</tr>"

    variables, rows = graph.variables(), [row("th", "name", "from", "type", "shape")]
    for x in variables[:_MOST_ROWS]:
        source = x.variable_type.name
        if x._node:
            source = f"{x._node.opdef.op_name}({', '.join(y.name for y in x._node.inputs)})"
        rows.append(row("td", x.name, source, str(x.dtype), str(get_public_shape(x))))
    if len(variables) > _MOST_ROWS:
        rows.append(row("td", f"and {len(variables) - _MOST_ROWS} more", "", "", ""))
    note = "Small graphs are drawn if Graphviz's dot is there, after this in a clone of nd4py: pip install '.[plot]'"
    return f"<table>{''.join(rows)}</table><small>{note}</small>"


def to_html(graph: SameDiff) -> str:
    """Return a drawing of the graph, or else a table of its first variables."""
    content = _render_svg(graph) or _render_table(graph)
    return f'<div style="max-height: 48em; overflow: auto">{content}</div>'
