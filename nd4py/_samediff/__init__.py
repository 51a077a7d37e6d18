"""The class `SameDiff`, and the functions that import one."""
