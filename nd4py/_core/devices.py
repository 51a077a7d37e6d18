"""The one device, for the array API's `device=` arguments."""

from __future__ import annotations

CPU = "cpu"


def check_device(name: str, device: object) -> None:
    """Refuse any device but None and the CPU, for the function `name`."""
    if device is not None and not (isinstance(device, str) and device == CPU):
        raise ValueError(f"{name}: device must be {CPU!r} or None, got {device!r}")
