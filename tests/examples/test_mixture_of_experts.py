"""The main example learns."""

import re
import runpy

from support import ROOT


def test_mixture_of_experts(capsys):
    script = ROOT / "examples" / "mixture_of_experts.py"
    runpy.run_path(str(script), run_name="__main__")
    output = capsys.readouterr().out
    assert float(re.search(r"held-out accuracy: ([\d.]+)%", output)[1]) >= 95
    load = [int(count) for count in re.search(r"load per expert: \[(.*)\]", output)[1].split(",")]
    assert sum(load) == 450
    assert min(load) > 20
