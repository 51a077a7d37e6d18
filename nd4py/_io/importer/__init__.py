"""What the importers of TensorFlow and ONNX models share."""
