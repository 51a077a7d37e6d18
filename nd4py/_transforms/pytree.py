"""The nested values that transformations take, and checks of their other arguments."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from nd4py._core.arrays.lib import as_operand
from nd4py._core.plans.lib import flatten, get_children, unflatten
from nd4py._ir.variable import PYTHON_SCALARS

Argnums = int | Sequence[int]
Structure = tuple[Any, ...]


class _Leaf:
    def __repr__(self) -> str:
        return "*"


def check_function(name: str, what: str, function: Any) -> None:
    """Raise unless the argument `what` can be called."""
    if not callable(function):
        raise TypeError(f"{name}: needs a function as {what}, got {type(function).__name__}")


def as_numbers(name: str, what: str, argnums: Argnums) -> tuple[int, ...]:
    """Return the numbers of some arguments as a tuple."""
    numbers = tuple(argnums) if isinstance(argnums, Sequence) else (argnums,)
    if not all(isinstance(number, int) for number in numbers):
        raise TypeError(f"{name}: {what} must be an integer or a sequence of them, got {argnums!r}")
    return numbers


def as_places(name: str, numbers: tuple[int, ...], count: int) -> list[int]:
    """Return those numbers counted from the front."""
    if not all(-count <= number < count for number in numbers):
        raise TypeError(
            f"{name}: argnums must be among the {count} positional arguments, got {numbers}"
        )
    places = [number % count for number in numbers]
    if len(set(places)) < len(places):
        raise ValueError(f"{name}: argnums must not repeat an argument, got {numbers}")
    return places


def as_operands(name: str, leaves: Sequence[Any]) -> list[Any]:
    """Return leaves as operands; Python numbers stay what they are."""
    return [x if type(x) in PYTHON_SCALARS else as_operand(x, name) for x in leaves]


def make_outline(structure: Structure) -> Any:
    """Return a value that is nested so, and prints a star for each array."""
    return unflatten(structure, [_Leaf() for _ in structure])


def _gather(tree: Any, model: Any, leaves: list[Any]) -> bool:
    own, items = get_children(tree), get_children(model)
    if isinstance(items, dict):
        if not isinstance(own, dict) or own.keys() != items.keys():
            return False
        return all(_gather(own[key], part, leaves) for key, part in items.items())
    if isinstance(model, tuple | list):
        alike = isinstance(tree, tuple | list) and len(tree) == len(model)
        return alike and all(_gather(*pair, leaves) for pair in zip(tree, model, strict=True))
    if model is not None:
        leaves.append(tree)
    return (tree is None) == (model is None) and own is None


def flatten_like(name: str, what: str, tree: Any, structure: Structure, other: str) -> list[Any]:
    """Return the leaves of `tree` in the order of `structure`. Dicts match by key, and lists match tuples."""
    leaves, own = flatten(tree)
    if own != structure and not _gather(tree, make_outline(structure), leaves := []):
        raise TypeError(
            f"{name}: {what} must be nested like {other}, {make_outline(structure)}, got {make_outline(own)}"
        )
    return leaves


def tree_map(function: Callable[..., Any], tree: Any, /, *others: Any) -> Any:
    """Return `tree`, of nested tuples, lists, dicts and dataclasses, with `function` applied to each leaf.

    With `others`, which must be nested alike, the function gets a leaf of each.

    >>> nd.tree_map(lambda w, g: w - g, {"a": 3, "b": [5]}, {"a": 1, "b": [1]})
    {'a': 2, 'b': [4]}
    """
    check_function("tree_map", "function", function)
    leaves, structure = flatten(tree)
    rest = (
        flatten_like("tree_map", "each other tree", other, structure, "the first")
        for other in others
    )
    return unflatten(structure, list(map(function, leaves, *rest)))


def tree_flatten(tree: Any, /) -> tuple[list[Any], Structure]:
    """Return the leaves of nested tuples, lists, dicts and dataclasses, and their structure. None is no leaf.

    As in JAX, the keys of a plain dict are sorted. Structures can be compared and hashed.

    >>> nd.tree_flatten({"a": 3, "b": [5, None]})[0]
    [3, 5]
    """
    return flatten(tree, True)


def tree_leaves(tree: Any, /) -> list[Any]:
    """Return the leaves alone; see `tree_flatten`.

    >>> nd.tree_leaves((1, {"a": [2, 3]}))
    [1, 2, 3]
    """
    return flatten(tree, True)[0]


def tree_unflatten(structure: Structure, leaves: Iterable[Any], /) -> Any:
    """Return leaves, nested by a structure from `tree_flatten`.

    >>> nd.tree_unflatten(nd.tree_flatten({"a": 3, "b": [5]})[1], [0, 1])
    {'a': 0, 'b': [1]}
    """
    if (
        type(structure) is not tuple
        or not structure
        or not (structure[0] in (None, ...) or isinstance(structure[0], type))
    ):
        raise TypeError(f"tree_unflatten: structure must come from tree_flatten, got {structure!r}")
    given, count = list(leaves), sum(part is ... for part in structure)
    if len(given) != count:
        raise ValueError(
            f"tree_unflatten: {make_outline(structure)} needs {count} leaves, got {len(given)}"
        )
    return unflatten(structure, given)
