"""Protocols by which other libraries and C extensions use nd4py."""
