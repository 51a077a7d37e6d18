"""The inner loops; setup.py gives this module its instruction set."""

include "loops.pxi"
