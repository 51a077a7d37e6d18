"""The types in which exported nodes compute.

ONNX defines many ops for some types only, and onnxruntime implements fewer. Such a node computes in
a wider type, between two casts. Integers then wrap around as ours do.
"""

from __future__ import annotations

from nd4py._core.dtypes import DataType, as_data_type


def _parse_types(names: str) -> frozenset[DataType]:
    return frozenset(as_data_type(name, "") for name in names.split())


_NARROW = "bool int8 uint8 int16 uint16"
_LACKING = {
    op_type: _parse_types(types)
    for op_types, types in {
        "Max Min": "bool int16 uint16",
        "Less LessOrEqual Greater GreaterOrEqual": "bool",
        "Where Pad": "int8 int16 uint16 uint32 uint64",
        "MatMul CumSum": f"{_NARROW} uint32 uint64",
        "Unique": f"{_NARROW} int32 uint32 uint64 float16",
        "ScatterND": "bool float16",
        "IsInf": "float16",
    }.items()
    for op_type in op_types.split()
}
_TAKE_BFLOAT16 = frozenset(
    {"Cast", "Concat", "Gather", "GatherElements", "Identity", "If", "Loop", "Reshape", "Shape"}
    | {"Slice", "Split", "Squeeze", "Transpose", "Unsqueeze"}
)


def choose_type(op_type: str, dtype: DataType) -> DataType:
    """Return the type in which a node takes data of `dtype`."""
    if dtype is DataType.BFLOAT16:
        return dtype if op_type in _TAKE_BFLOAT16 else DataType.FLOAT
    if dtype not in _LACKING.get(op_type, ()):
        return dtype
    if dtype.is_fp_type:
        return DataType.FLOAT
    return DataType.INT if dtype.width < 4 and op_type != "Unique" else DataType.LONG
