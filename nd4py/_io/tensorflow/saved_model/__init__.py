"""Importing a SavedModel: a signature of its graph, and the checkpoint of its variables."""
