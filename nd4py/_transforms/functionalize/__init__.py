"""Turns views and in-place writes into functional graphs. tracer.py explains how."""
