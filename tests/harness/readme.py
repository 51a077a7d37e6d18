"""The README's examples. As a program, it checks them against the nd4py that is installed."""

import contextlib
import io
import re
import runpy
import tempfile
from pathlib import Path

TEXT = (Path(__file__).parents[2] / "README.md").read_text("utf-8")
EXAMPLES = re.findall(r"```python\n(.*?)```", TEXT, re.DOTALL)


def run_as_file(code):
    """Return what the code prints. A script needs its source, so the code goes to a file."""
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()) as out:
        (path := Path(folder, "example.py")).write_text(code)
        runpy.run_path(str(path))
    return out.getvalue()


def check_example(code):
    """The comments after the calls of `print` say what they print."""
    got, want = run_as_file(code).splitlines(), re.findall(r"print\(.*  # (.*)", code)
    assert got == want != [], (got, want)


if __name__ == "__main__":
    for example in EXAMPLES:
        check_example(example)
    print(f"The README's {len(EXAMPLES)} examples print what they say.")
