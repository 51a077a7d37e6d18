"""The importer of frozen TensorFlow graphs."""
