"""Pictures of graphs, in which names stay text."""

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


def test_the_text_has_scopes_bodies_types_and_shapes(sd):
    text = sd.to_dot()
    assert r'label="a\"];<b>&amp;amp;\\N\\n\\x00\\\nfloat32 (None, 3)"' in text
    assert text.index('label="outer"') < text.index('label="inner"') < text.index('label="w\\n')
    assert text.count("style=dashed;") == 3
    assert "exp" in text
    assert text.count("{") == text.count("}")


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
