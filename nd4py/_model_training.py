"""The methods of `SameDiff` that train it and draw it."""

from __future__ import annotations

from nd4py.samediff._named import NamedGraph


class Training(NamedGraph):
    """Loads `nd.train` on first use."""
