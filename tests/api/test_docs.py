"""The examples in the docstrings and the docs run, and the op reference is current."""

import doctest
import re

import pytest
from readme import EXAMPLES, check_example, run_as_file
from support import ROOT

import nd4py as nd
from buildtools.generate import generated
from buildtools.namespaces import NAMESPACES
from nd4py.distributed._cluster import _started

PUBLIC = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module in (*NAMESPACES, nd.ops)
    for name in module.__all__
    if callable(getattr(module, name)) and not isinstance(getattr(module, name), nd.DataType)
}


@pytest.fixture(scope="module", autouse=True)
def _close_the_default_cluster():
    yield
    while _started:
        _started.pop().close()


def run_examples(text, name):
    test = doctest.DocTestParser().get_doctest(text, {"nd": nd}, name, None, 0)
    report = []
    result = doctest.DocTestRunner().run(test, out=report.append)
    assert not result.failed, "".join(report)
    return result.attempted


@pytest.mark.parametrize("name", PUBLIC)
def test_docstring_examples(name):
    thing = PUBLIC[name]
    assert thing.__doc__
    if name.endswith("_safetensors"):
        pytest.importorskip("safetensors")
    examples = run_examples(thing.__doc__, name)
    if not isinstance(thing, type):
        assert examples, "a public function needs an example"
        return
    for member in dir(thing):
        if not member.startswith("_"):
            run_examples(getattr(getattr(thing, member, None), "__doc__", None) or "", member)


PAGES = [path for path in (ROOT / "docs").rglob("*.md") if "```pycon" in path.read_text("utf-8")]


@pytest.mark.parametrize("page", sorted(PAGES), ids=lambda path: path.stem)
def test_page_examples(page):
    text = page.read_text("utf-8")
    assert run_examples("\n".join(re.findall(r"```pycon\n(.*?)```", text, re.DOTALL)), page.name)


@pytest.mark.parametrize("place", range(len(EXAMPLES)))
def test_readme_examples(place):
    check_example(EXAMPLES[place])


def test_the_tutorial_on_scripts():
    text = (ROOT / "docs/tutorial/scripts.md").read_text("utf-8")
    printed = run_as_file("\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL)))
    shown = re.findall(r"print\([^\n]*  # (.*?\n)|```text\n(.*?)```", text, re.DOTALL)
    assert printed == "".join(map("".join, shown))


@pytest.mark.parametrize("name", ["README.md", "CONTRIBUTING.md", "CHANGELOG.md"])
def test_links_outside_the_manual_lead_to_files(name):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", (ROOT / name).read_text("utf-8"))
    assert [target for target in targets if not (ROOT / target).exists()] == []


def test_references_and_stubs_are_current():
    stale = [path.name for path, text in generated().items() if path.read_text("utf-8") != text]
    assert stale == [], "run `make generate`"
