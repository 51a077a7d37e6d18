"""Turns a traced graph into a plan: lower, simplify, pack weights, fuse and generate code."""
