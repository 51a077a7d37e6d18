# Nested tuples, lists and dicts as a list of leaves and a hashable structure.
# The structure lists the nodes in order: LEAF, None, or a type followed by its length or keys.

cdef object LEAF = Ellipsis

cdef enum:
    MAX_NESTING = 200


cdef int flatten_into(object tree, list leaves, list structure, int depth) except -1:
    if tree is None:
        structure.append(None)
    elif isinstance(tree, (tuple, list, dict)):
        if depth > MAX_NESTING:
            raise ValueError(f"containers may nest {MAX_NESTING} deep, got deeper nesting or a cycle")
        children = tuple(tree.values() if isinstance(tree, dict) else tree)
        structure.append(type(tree))
        structure.append(tuple(tree) if isinstance(tree, dict) else len(children))
        for child in children:
            flatten_into(child, leaves, structure, depth + 1)
    else:
        structure.append(LEAF)
        leaves.append(tree)
    return 0


def flatten(tree) -> tuple:
    """Give (leaves, structure)."""
    cdef list leaves = [], structure = []
    flatten_into(tree, leaves, structure, 0)
    return leaves, tuple(structure)


cdef object rebuild(object structure, object leaves):
    kind = next(structure)
    if kind is LEAF or kind is None:
        return None if kind is None else next(leaves)
    layout = next(structure)
    if type(layout) is tuple:
        items = {key: rebuild(structure, leaves) for key in layout}
        return items if kind is dict or hasattr(kind, "default_factory") else kind(items)
    children = [rebuild(structure, leaves) for _ in range(layout)]
    if kind is list:
        return children
    return kind(*children) if kind is not tuple and hasattr(kind, "_fields") else kind(children)


def unflatten(tuple structure, leaves):
    """The inverse of `flatten`."""
    return rebuild(iter(structure), iter(leaves))
