"""NumPy's other names for functions."""

from nd4py._ops.elementwise import bitwise, rounding, trigonometry
from nd4py._prims import arithmetic, reductions

absolute = arithmetic.abs
amax = reductions.max
amin = reductions.min
arccos = trigonometry.acos
arccosh = trigonometry.acosh
arcsin = trigonometry.asin
arcsinh = trigonometry.asinh
arctan = trigonometry.atan
arctan2 = trigonometry.atan2
arctanh = trigonometry.atanh
around = rounding.round
bitwise_not = bitwise.bitwise_invert
fix = rounding.trunc
invert = bitwise.bitwise_invert
left_shift = bitwise.bitwise_left_shift
mod = arithmetic.remainder
power = arithmetic.pow
right_shift = bitwise.bitwise_right_shift
true_divide = arithmetic.divide
