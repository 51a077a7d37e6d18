"""The examples of training learn."""

import re
import runpy

import pytest
from support import ROOT

pytestmark = pytest.mark.slow


def run_example(name, capsys):
    runpy.run_path(str(ROOT / "examples" / f"{name}.py"), run_name="__main__")
    return capsys.readouterr().out


def test_digits_cnn(capsys):
    assert float(re.search(r"accuracy: ([\d.]+)", run_example("digits_cnn", capsys))[1]) >= 0.96


def test_char_transformer(capsys):
    assert "right lines: 55 of 55" in run_example("char_transformer", capsys)


def test_fit_ode(capsys):
    true, fitted = re.findall(r"[(\[](.*?)[)\]]", run_example("fit_ode", capsys))
    assert eval(fitted) == pytest.approx(eval(true), rel=0.03)
