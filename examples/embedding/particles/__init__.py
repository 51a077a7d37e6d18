"""Particles that repel each other: a new differentiable op, and a time loop without the GIL."""

from particles.distances import pairwise_distances
from particles.stepping import simulate

__all__ = ["pairwise_distances", "simulate"]
