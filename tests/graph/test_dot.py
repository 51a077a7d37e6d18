"""Pictures of graphs, in which names stay text."""

import re
import shutil
import sys
from xml.etree import ElementTree

import pytest

import nd4py as nd

NAME = 'a"];<b>&amp;\\N\n\0\\'


@pytest.fixture
def sd():
    sd = nd.SameDiff()
    x = sd.placeholder(NAME, nd.float32, (None, 3))
    with sd.with_name_scope("outer"), sd.with_name_scope("inner"):
        total = nd.sum(x * sd.var("w", nd.ones(3, nd.float32)))
    nd.while_loop(lambda t: t < 9, lambda t: nd.cond(t > 0, nd.exp, nd.cos, t), total)
    return sd


def parse_dot(text):
    """Return each box's clusters and label, and the edges. A line of another form fails."""
    first, *lines, last = text.splitlines()
    assert (first, last) == ("digraph {", "}")
    boxes, edges, clusters, string = {}, [], [], r'"((?:[^"\\]|\\.)*)"'
    for line in lines:
        if line == "}":
            clusters.pop()
        elif found := re.fullmatch(rf"subgraph cluster\d+ {{ label={string}; style=\w+;", line):
            clusters.append(found[1])
        elif found := re.fullmatch(rf"(\w+) \[label={string}, fillcolor={string}\];", line):
            boxes[found[1]] = tuple(clusters), found[2]
        elif found := re.fullmatch(r"(\w+) -> (\w+)(?: \[.*\])?;", line):
            edges.append(found.groups())
        else:
            assert re.fullmatch(r"(graph|node) \[.*\];", line)
    assert clusters == []
    return boxes, edges


def test_the_text_has_scopes_bodies_types_and_shapes(sd):
    text = sd.to_dot()
    assert r'label="a\"];<b>&amp;amp;\\N\\n\\x00\\\nfloat32 (None, 3)"' in text
    boxes, edges = parse_dot(text)
    places = {(*clusters, label.split(r"\n")[0]) for clusters, label in boxes.values()}
    loop = "while_loop: body 0"
    assert {
        ("outer", "inner", "w"),
        (loop, "less"),
        (loop, "cond: body 1", "exp"),
        (loop, "cond: body 0", "cos"),
    } <= places
    arrows = {tuple(boxes[end][1].split(r"\n")[0] for end in edge) for edge in edges}
    assert {
        ("w", "multiply"),
        ("multiply", "sum"),
        ("sum", "while_loop"),
        ("exp", "cond"),
    } <= arrows


@pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz")
def test_graphviz_shows_the_names_as_they_are(sd):
    pytest.importorskip("graphviz")
    texts = ElementTree.fromstring(sd._repr_html_()).iter("{http://www.w3.org/2000/svg}text")
    assert {'a"];<b>&amp;\\N\\n\\x00\\', "outer", "cos", "float32 (3,)"} <= {x.text for x in texts}


@pytest.mark.parametrize("missing", ["package", "program"])
def test_without_graphviz_there_is_a_table(sd, missing, monkeypatch, tmp_path):
    if missing == "package":
        monkeypatch.setitem(sys.modules, "graphviz", None)
    monkeypatch.setenv("PATH", str(tmp_path))
    cells = [x.text for x in ElementTree.fromstring(sd._repr_html_()).iter("td")]
    assert cells[:4] == ['a"];<b>&amp;\\N\\n\\x00\\', "PLACEHOLDER", "float32", "(None, 3)"]


def test_the_view_of_a_huge_graph_is_bounded():
    x = nd.SameDiff().placeholder("x/" * 5000 + "x", nd.float32, ())
    for _ in range(3000):
        x = nd.sin(x)
    view = x.same_diff._repr_html_()
    assert "and 2801 more" in view
    assert len(view) < 30_000
    assert x.same_diff.to_dot().count("->") == 3000
