"""The ONNX exporter, with a file of rules for each family of ops."""
