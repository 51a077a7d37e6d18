"""Which names may still be read. Only those pass through a merge, so a dead one needs no type and no memory."""

from __future__ import annotations

import ast
import functools
from collections.abc import Iterable, Sequence

Names = frozenset[str]
_NOTHING: Names = frozenset()


def find_names(nodes: Iterable[ast.AST | None], context: type[ast.expr_context]) -> Names:
    """Return the names that are read, or assigned, anywhere in some nodes."""
    found = {
        x.name if isinstance(x, ast.FunctionDef) else x.id
        for node in nodes
        if node is not None
        for x in ast.walk(node)
        if (isinstance(x, ast.Name) and isinstance(x.ctx, context))
        or (isinstance(x, ast.FunctionDef) and context is ast.Store)
    }
    return frozenset(found)


def find_assigned(statements: Iterable[ast.AST]) -> Names:
    """Return the names that statements bind or delete in their own scope."""
    found: set[str] = set()
    for node in statements:
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            found.add(node.id)
        elif isinstance(node, ast.FunctionDef):
            found.add(node.name)
        elif not isinstance(node, ast.Lambda | ast.ListComp | ast.GeneratorExp):
            found |= find_assigned(ast.iter_child_nodes(node))
    return frozenset(found)


def _find_read(*nodes: ast.AST | None) -> Names:
    return find_names(nodes, ast.Load) | find_names(nodes, ast.Del)


class Liveness:
    """The live names after each statement of a function, and at the head of each loop."""

    def __init__(self, body: Sequence[ast.stmt]) -> None:
        self.after: dict[ast.AST, Names] = {}
        self.at_head: dict[ast.AST, Names] = {}
        self.locals = find_assigned(body)
        inner = [
            x
            for node in body
            for x in ast.walk(node)
            if isinstance(x, ast.FunctionDef | ast.Lambda)
        ]
        self._captured = _find_read(*inner)  # a local function may read these at any time
        self._read = functools.cache(_find_read)
        self._visit(body, self._captured, (_NOTHING, _NOTHING), True)

    def _visit(
        self, body: Sequence[ast.stmt], live: Names, exits: tuple[Names, Names], records: bool
    ) -> Names:
        """Return the names that are live before statements. `exits` are those after `break` and `continue`."""
        for node in reversed(body):
            if records:
                self.after[node] = live
            live = self._visit_statement(node, live, exits, records) | self._captured
        return live

    def _visit_statement(
        self, node: ast.stmt, live: Names, exits: tuple[Names, Names], records: bool
    ) -> Names:
        match node:
            case ast.If():
                arms = (self._visit(arm, live, exits, records) for arm in (node.body, node.orelse))
                return self._read(node.test).union(*arms)
            case ast.For() | ast.While():
                is_for = isinstance(node, ast.For)
                bound = find_assigned([node.target]) if isinstance(node, ast.For) else _NOTHING
                head = self._read(node.target if isinstance(node, ast.For) else node.test)
                head |= self._visit(node.orelse, live, exits, records)
                head |= self._visit(node.body, head, (live, head), False) - bound
                if records:
                    self.at_head[node] = head
                    self._visit(node.body, head, (live, head), True)
                return head | self._read(node.iter) if is_for else head  # type: ignore[union-attr]
            case ast.Break() | ast.Continue():
                return exits[isinstance(node, ast.Continue)]
            case ast.Return() | ast.Raise():
                return self._read(node)
            case ast.Assign():
                return live - find_assigned(node.targets) | self._read(node)
            case ast.AugAssign():
                return live | self._read(node) | find_assigned([node.target])
        return live | self._read(node)
