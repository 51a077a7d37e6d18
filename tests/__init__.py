"""Puts the harness on the path, for pytest and for scripts such as `python -m tests.fuzz.soak`."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent / "harness"))
