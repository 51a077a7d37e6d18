"""NumPy's other names for element-wise functions."""

from nd4py.ops import _arithmetic, _bits, _rounding, _trigonometry

__all__ = [
    "absolute",
    "arccos",
    "arccosh",
    "arcsin",
    "arcsinh",
    "arctan",
    "arctan2",
    "arctanh",
    "around",
    "bitwise_not",
    "degrees",
    "fix",
    "invert",
    "left_shift",
    "mod",
    "power",
    "radians",
    "right_shift",
    "true_divide",
]

absolute = _arithmetic.abs
arccos = _trigonometry.acos
arccosh = _trigonometry.acosh
arcsin = _trigonometry.asin
arcsinh = _trigonometry.asinh
arctan = _trigonometry.atan
arctan2 = _trigonometry.atan2
arctanh = _trigonometry.atanh
around = _rounding.round
bitwise_not = _bits.bitwise_invert
degrees = _trigonometry.rad2deg
fix = _rounding.trunc
invert = _bits.bitwise_invert
left_shift = _bits.bitwise_left_shift
mod = _arithmetic.remainder
power = _arithmetic.pow
radians = _trigonometry.deg2rad
right_shift = _bits.bitwise_right_shift
true_divide = _arithmetic.divide
