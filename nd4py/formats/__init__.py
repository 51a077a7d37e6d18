"""Files. The top level publishes what users call."""

from nd4py.formats._arrays import load, save, savez, savez_compressed

__all__ = ["load", "save", "savez", "savez_compressed"]
