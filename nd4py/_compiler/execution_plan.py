"""A plan as users see it."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import Any, NamedTuple

from nd4py._core.arrays.lib import NDArray
from nd4py._core.plans.lib import Plan
from nd4py._prims.opdef import to_public_dims
from nd4py._prims.validation import check_integer


class PlanStep(NamedTuple):
    """One step. `depth` counts the branches and loops around it; a profile fills in the last two."""

    op: str
    text: str
    depth: int
    calls: float = 0
    seconds: float = 0


def _format_type(plan: Plan, slot: int) -> str:
    x = plan.slots[slot]
    dtype, dims = (x.dtype, x.shape) if isinstance(x, NDArray) else x
    return (
        f"{dtype}[{', '.join('?' if size is None else str(size) for size in to_public_dims(dims))}]"
    )


def _format_slot(plan: Plan, slot: int) -> str:
    x = plan.slots[slot]
    if not isinstance(x, NDArray):
        return f"%{slot}"
    return f"{x.item():.6g}" if x.ndim == 0 else f"constant {_format_type(plan, slot)}"


def _format_heading(label: str, plan: Plan, feeds: int) -> str:
    given = ", ".join(f"%{slot}: {_format_type(plan, slot)}" for slot in range(feeds))
    return (
        f"{label}({given}) -> {', '.join(_format_slot(plan, slot) for slot in plan.result_slots())}"
    )


def _list_steps(plan: Plan, depth: int, profiles: list[Any], first: int) -> Iterator[PlanStep]:
    """`profiles[first:]` is laid out as `Plan.profile` says."""
    inner = first + len(plan.steps)
    for place, (op, _, inputs, outputs, location) in enumerate(plan.steps):
        name, parts = op.name, getattr(op, "parts", None)
        if parts:
            name, inputs = f"fused[{', '.join(parts)}]", inputs[1:]
        results = ", ".join(f"%{slot}: {_format_type(plan, slot)}" for slot in outputs)
        where = location.variable.name if location.variable is not None else ""
        text = (
            f"{results} = {name}({', '.join(_format_slot(plan, slot) for slot in inputs)})"
            f"  # {where}{', ' * bool(where)}{os.path.basename(location.file)}:{location.line}"
        )
        yield PlanStep(name, text, depth, *(profiles[first + place] if profiles else ()))
        bodies = getattr(op, "bodies", ())
        for label, body in zip(
            ("if false", "if true") if bodies[1:] else ("each step",), bodies, strict=False
        ):
            yield PlanStep(
                "", _format_heading(label, body, len(inputs) + 1 - len(bodies)), depth + 1
            )
            yield from _list_steps(body, depth + 1, profiles, inner)
            inner += _count_steps(body)


def _count_steps(plan: Plan) -> int:
    return sum(1 + sum(map(_count_steps, getattr(op, "bodies", ()))) for op, *_ in plan.steps)


class ExecutionPlan:
    """The steps that a compiled function or a graph runs for some arguments. Print it to see them.

    >>> plan = nd.jit(lambda x: nd.sum(nd.tanh(x) * 2)).plan(nd.zeros(3))
    >>> [step.op for step in plan.steps]
    ['fused[tanh, multiply, sum]']
    """

    __module__ = "nd4py"

    def __init__(self, plan: Plan, feeds: list[NDArray], profiles: list[Any] | None = None) -> None:
        self._plan, self._feeds, self._timed = plan, feeds, profiles is not None
        self._lines = list(_list_steps(plan, 0, profiles or [], 0))
        self.steps: list[PlanStep] = [step for step in self._lines if step.op]

    def profile(self, repeat: int = 10) -> ExecutionPlan:
        """Run the plan `repeat` times, and return it with each step's mean `calls` and `seconds` per run.

        A branch's or a loop's time includes that of its steps.
        """
        count = check_integer("profile", "repeat", repeat, 1)
        self._plan.run(self._feeds)  # fills the caches
        runs = [self._plan.profile(self._feeds) for _ in range(count)]
        means = [
            (sum(calls for calls, _ in step) / count, sum(time for _, time in step) / count / 1e9)
            for step in zip(*runs, strict=True)
        ]
        return ExecutionPlan(self._plan, self._feeds, means)

    def __str__(self) -> str:
        total = sum(step.seconds for step in self.steps if not step.depth) or 1
        lines = [
            _format_heading("plan", self._plan, len(self._plan.key_sources) + len(self._feeds))
        ]
        for step in self._lines:
            time = f"{step.seconds * 1e6:10.1f} us {step.seconds / total:4.0%} {step.calls:7g}x"
            shown = (time if step.op else " " * len(time)) * self._timed
            lines.append(f"{shown}{'  ' * (step.depth + 1)}{step.text}")
        return "\n".join(lines)

    __repr__ = __str__
