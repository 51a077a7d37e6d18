# Nested tuples, lists, dicts and dataclasses as a list of leaves and a hashable structure.
# The structure lists the nodes in order: LEAF, None, or a type followed by its length, keys or attributes.

from functools import cached_property
from types import MemberDescriptorType

cdef object LEAF = Ellipsis

cdef enum:
    MAX_NESTING = 200


cdef bint is_plain_attribute(object kind, str name) except -1:
    """Not Python's own bookkeeping, nor a cached property, which must follow from the new fields."""
    return not name.endswith("__") and not isinstance(getattr(kind, name, None), cached_property)


cpdef object get_children(object tree):
    """A tuple or a list as it is, a dict of the items of a dict or a dataclass, and None for a leaf."""
    if type(tree) is NDArray or is_python_scalar(tree):
        return None
    if isinstance(tree, (tuple, list, dict)):
        return tree
    fields = getattr(type(tree), "__dataclass_fields__", None)
    if fields is None:
        return None
    attributes = getattr(tree, "__dict__", {})  # with those that `__post_init__` added
    slots = [name for name in fields if type(getattr(type(tree), name, None)) is MemberDescriptorType]
    own = [name for name in fields if name in attributes or name in slots]
    own += [name for name in attributes if name not in fields and is_plain_attribute(type(tree), name)]
    return {name: getattr(tree, name) for name in own}


cdef int flatten_into(object tree, list leaves, list structure, int depth, bint sorts) except -1:
    items = get_children(tree)
    if tree is None:
        structure.append(None)
    elif items is None:
        structure.append(LEAF)
        leaves.append(tree)
    else:
        if depth > MAX_NESTING:
            raise ValueError(f"containers may nest {MAX_NESTING} deep, got deeper nesting or a cycle")
        if sorts and type(tree) is dict:
            items = {key: items[key] for key in sorted(items)}
        children = tuple(items.values() if isinstance(items, dict) else items)
        structure.append(type(tree))
        structure.append(tuple(items) if isinstance(items, dict) else len(children))
        for child in children:
            flatten_into(child, leaves, structure, depth + 1, sorts)
    return 0


cdef object build_dataclass(object kind, dict attributes):
    """Its `__init__` does not run, since the leaves may be gradients or variables that it would refuse."""
    instance = object.__new__(kind)
    for name, value in attributes.items():
        object.__setattr__(instance, name, value)
    return instance


def flatten(tree, bint sorts_keys=False) -> tuple:
    """Give (leaves, structure)."""
    cdef list leaves = [], structure = []
    flatten_into(tree, leaves, structure, 0, sorts_keys)
    return leaves, tuple(structure)


cdef object rebuild(object structure, object leaves):
    kind = next(structure)
    if kind is LEAF or kind is None:
        return None if kind is None else next(leaves)
    layout = next(structure)
    if type(layout) is tuple:
        items = {key: rebuild(structure, leaves) for key in layout}
        if kind is dict or (issubclass(kind, dict) and hasattr(kind, "default_factory")):
            return items
        return kind(items) if issubclass(kind, dict) else build_dataclass(kind, items)
    children = [rebuild(structure, leaves) for _ in range(layout)]
    if kind is list:
        return children
    return kind(*children) if kind is not tuple and hasattr(kind, "_fields") else kind(children)


def unflatten(tuple structure, leaves):
    """The inverse of `flatten`."""
    return rebuild(iter(structure), iter(leaves))
