"""The TensorFlow ops that can be imported. `model` loads the modules that fill the table."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from nd4py._io.importer.registry import ConverterRegistry

REGISTRY = ConverterRegistry("tensorflow")
converts = REGISTRY.converts


def register_formulas(**functions: Callable[..., Any]) -> None:
    """Register ops that have no attributes, each as a function of its inputs."""
    for name, function in functions.items():
        converts(name)(lambda node, function=function: function(*node.inputs))  # type: ignore[misc]
