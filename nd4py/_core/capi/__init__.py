"""The table of functions behind nd4py.h."""
