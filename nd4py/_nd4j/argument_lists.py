"""An op object's arrays and its i, t, b and d arguments."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Iterable
from typing import Any

from nd4py._core.arrays.lib import NDArray, as_operand
from nd4py._core.dtypes import DataType, as_data_type
from nd4py._core.errors import GraphError, ShapeError
from nd4py._nd4j.differential_function import DifferentialFunction
from nd4py._nd4j.op_table.registry import Arguments
from nd4py._prims.opdef import get_public_shape


def _read_flag(value: Any) -> bool:
    if value not in (0, 1):
        raise TypeError
    return bool(value)


def _read_real(value: Any) -> float:
    return float(value.__float__())  # `float` alone would parse text


_READERS: dict[str, tuple[Callable[[Any], Any], str]] = {
    "i": (operator.index, "an integer"),
    "t": (_read_real, "a number"),
    "b": (_read_flag, "a bool"),
    "d": (lambda value: as_data_type(value, ""), "a data type"),
}


def flatten_arguments(values: Iterable[Any]) -> list[Any]:
    """Return arguments that came singly or in lists and tuples."""
    return [x for value in values for x in (value if isinstance(value, list | tuple) else [value])]


class _NodeList(list[Any]):
    """A copy of one of a node's argument lists, which hands each edit to `store`."""

    store: Callable[[list[Any]], None]


def _follow_edit(name: str) -> Callable[..., Any]:
    def edit(self: _NodeList, *args: Any, **kwargs: Any) -> Any:
        result = getattr(list, name)(self, *args, **kwargs)
        self.store(list(self))
        return result

    return edit


for _name in (
    *("append", "clear", "extend", "insert", "pop", "remove", "reverse", "sort"),
    *("__delitem__", "__iadd__", "__imul__", "__setitem__"),
):
    setattr(_NodeList, _name, _follow_edit(_name))


def _list_property(letter: str) -> Any:
    def store(op: ArgumentLists, values: Iterable[Any]) -> None:
        op._set_arguments({letter: list(values)})

    def read(op: ArgumentLists) -> list[Any]:
        if not op._output_variables:
            return op._get_arguments()[letter]
        values = _NodeList(op._get_arguments()[letter])
        values.store = functools.partial(store, op)
        return values

    return property(read, store, doc=f"The {letter} arguments. A node follows each edit.")


class ArgumentLists(DifferentialFunction):
    """The members of `DynamicCustomOp` that edit and read its lists."""

    axis: Any = None  # for subclasses; in a class whose op has an axis, that setting
    i_arguments: list[int] = _list_property("i")
    t_arguments: list[float] = _list_property("t")
    b_arguments: list[bool] = _list_property("b")
    d_arguments: list[DataType] = _list_property("d")

    def __init__(self) -> None:
        super().__init__()
        vars(self).update(i_arguments=[], t_arguments=[], b_arguments=[], d_arguments=[])
        self._input_arguments: list[Any] = []
        self._output_arguments: list[Any] = []
        self._allocated: tuple[NDArray, ...] = ()  # the last run's outputs, unless they were given

    def _get_arguments(self) -> Arguments:
        return {letter: vars(self)[f"{letter}_arguments"] for letter in _READERS}

    def _set_arguments(self, changed: Arguments) -> None:
        """Replace some lists. A node follows at once; if it cannot, nothing changes."""
        lists = self._get_arguments()
        before = {letter: list(lists[letter]) for letter in changed}
        for letter, values in changed.items():
            lists[letter][:] = values
        try:
            if self._output_variables:
                self._connect()
        except BaseException:
            for letter, values in before.items():
                lists[letter][:] = values
            raise

    def _append(self, letter: str, values: Iterable[Any]) -> None:
        read, expected = _READERS[letter]
        added = []
        for value in flatten_arguments(values):
            try:
                added.append(read(value))
            except (TypeError, AttributeError):
                raise TypeError(
                    f"{self}: each {letter} argument must be {expected}, got {value!r}"
                ) from None
        self._set_arguments({letter: self._get_arguments()[letter] + added})

    def _remove(self, letter: str, value: Any) -> None:
        values = list(self._get_arguments()[letter])
        if value in values:
            values.remove(value)
            self._set_arguments({letter: values})

    def _get(self, letter: str, index: int) -> Any:
        values = self._get_arguments()[letter]
        if not 0 <= index < len(values):
            raise IndexError(f"{self}: has {len(values)} {letter} arguments, got index {index}")
        return values[index]

    def add_i_argument(self, *values: Any) -> None:
        """Append integer arguments."""
        self._append("i", values)

    def i_args(self) -> list[int]:
        """Return a copy of the integer arguments."""
        return list(self.i_arguments)

    def num_i_arguments(self) -> int:
        """Return the number of integer arguments."""
        return len(self.i_arguments)

    def get_i_argument(self, index: int) -> int:
        """Return one integer argument."""
        return int(self._get("i", index))

    def remove_i_argument(self, value: int) -> None:
        """Drop the first integer argument that equals `value`, if there is one."""
        self._remove("i", value)

    def add_t_argument(self, *values: Any) -> None:
        """Append floating-point arguments."""
        self._append("t", values)

    def t_args(self) -> list[float]:
        """Return a copy of the floating-point arguments."""
        return list(self.t_arguments)

    def num_t_arguments(self) -> int:
        """Return the number of floating-point arguments."""
        return len(self.t_arguments)

    def get_t_argument(self, index: int) -> float:
        """Return one floating-point argument."""
        return float(self._get("t", index))

    def remove_t_argument(self, value: float) -> None:
        """Drop the first floating-point argument that equals `value`, if there is one."""
        self._remove("t", value)

    def add_b_argument(self, *values: Any) -> None:
        """Append boolean arguments."""
        self._append("b", values)

    def b_args(self) -> list[bool]:
        """Return a copy of the boolean arguments."""
        return list(self.b_arguments)

    def num_b_arguments(self) -> int:
        """Return the number of boolean arguments."""
        return len(self.b_arguments)

    def get_b_argument(self, index: int) -> bool:
        """Return one boolean argument."""
        return bool(self._get("b", index))

    def add_d_argument(self, *values: Any) -> None:
        """Append data type arguments."""
        self._append("d", values)

    def d_args(self) -> list[DataType]:
        """Return a copy of the data type arguments."""
        return list(self.d_arguments)

    def num_d_arguments(self) -> int:
        """Return the number of data type arguments."""
        return len(self.d_arguments)

    def _as_input(self, index: int, value: Any) -> NDArray:
        array = as_operand(value, f"{self}: input {index}")
        if not isinstance(array, NDArray):
            raise GraphError(
                f"{self}: input {index} must be an array, got {array!r}; give variables to the constructor"
            )
        wanted = (
            get_public_shape(self._variables[index])
            if index < len(self._variables)
            else array.shape
        )
        if len(wanted) != array.ndim or any(
            w not in (None, size) for w, size in zip(wanted, array.shape, strict=True)
        ):
            raise ShapeError(
                f"{self}: input {index} must have its variable's shape {wanted}, got {array.shape}"
            )
        return array

    def _as_output(self, index: int, value: Any) -> NDArray:
        if not isinstance(value, NDArray):
            raise TypeError(
                f"{self}: output {index} must be an NDArray, got {type(value).__name__}"
            )
        self._allocated = ()
        return value

    def _put(self, arrays: list[Any], index: int, array: NDArray) -> None:
        if index < 0:
            raise IndexError(f"{self}: an array's index must not be negative, got {index}")
        arrays += [None] * (index + 1 - len(arrays))
        arrays[index] = array

    @staticmethod
    def _drop(arrays: list[Any], array: NDArray) -> None:
        """Drop `array` itself, or else the first one with its type, shape and values."""
        places = [place for place, x in enumerate(arrays) if x is array] or [
            place
            for place, x in enumerate(arrays)
            if x is not None
            and (x.dtype, x.shape) == (array.dtype, array.shape)
            and (x == array).all()
        ]
        if places:
            del arrays[places[0]]

    def add_input_argument(self, *arrays: Any) -> None:
        """Append input arrays."""
        numbered = enumerate(arrays, len(self._input_arguments))
        self._input_arguments += [self._as_input(index, x) for index, x in numbered]

    def get_input_argument(self, index: int) -> NDArray | None:
        """Return one input array, or None past the end."""
        return self._input_arguments[index] if 0 <= index < len(self._input_arguments) else None

    def set_input_argument(self, index: int, array: Any) -> None:
        """Set one input array, padding the list with None."""
        self._put(self._input_arguments, index, self._as_input(index, array))

    def remove_input_argument(self, array: NDArray) -> None:
        """Drop the first input array that equals `array`, if there is one."""
        self._drop(self._input_arguments, array)

    def input_arguments(self) -> list[NDArray]:
        """Return the op's own list of input arrays."""
        return self._input_arguments

    def num_input_arguments(self) -> int:
        """Return the number of input arrays that the op holds."""
        return len(self._input_arguments)

    def add_output_argument(self, *arrays: Any) -> None:
        """Append output arrays."""
        numbered = enumerate(arrays, len(self._output_arguments))
        self._output_arguments += [self._as_output(index, x) for index, x in numbered]

    def get_output_argument(self, index: int) -> NDArray | None:
        """Return one output array, or None past the end."""
        return self._output_arguments[index] if 0 <= index < len(self._output_arguments) else None

    def set_output_argument(self, index: int, array: Any) -> None:
        """Set one output array, padding the list with None."""
        self._put(self._output_arguments, index, self._as_output(index, array))

    def remove_output_argument(self, array: NDArray) -> None:
        """Drop the first output array that equals `array`, if there is one."""
        self._drop(self._output_arguments, array)

    def output_arguments(self) -> list[NDArray]:
        """Return the op's own list of output arrays."""
        return self._output_arguments

    def num_output_arguments(self) -> int:
        """Return the number of output arrays that the op holds."""
        return len(self._output_arguments)

    def set_input_arguments(self, *arrays: Any) -> None:
        """Replace all input arrays."""
        self._input_arguments[:] = [self._as_input(index, x) for index, x in enumerate(arrays)]

    def clear_arrays(self) -> None:
        """Drop all input and output arrays."""
        self._input_arguments.clear()
        self._output_arguments.clear()
