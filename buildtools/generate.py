"""Write the reference pages and the stubs: `python -m buildtools.generate`."""

from __future__ import annotations

from pathlib import Path

from buildtools.foreign_ops import with_foreign_ops
from buildtools.reference import function_reference, op_reference
from buildtools.stubs import stubs

DOCS = Path(__file__).parent.parent / "docs"


def generated() -> dict[Path, str]:
    """Return the text of each generated file that is kept in the repository."""
    return {
        DOCS / "reference/ops.md": op_reference(),
        DOCS / "reference/functions.md": function_reference(),
        DOCS / "guides/importing.md": with_foreign_ops(
            (DOCS / "guides/importing.md").read_text("utf-8")
        ),
        **dict(stubs()),
    }


if __name__ == "__main__":
    for path, text in generated().items():
        path.write_text(text, encoding="utf-8")
