"""Derivatives of the IR of scripts, in forward and in reverse mode."""
