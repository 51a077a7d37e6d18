"""The converters of TensorFlow's ops, a file for each family."""
