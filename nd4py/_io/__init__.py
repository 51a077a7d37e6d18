"""Files of arrays, graphs and models."""
