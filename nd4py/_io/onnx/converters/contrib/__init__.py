"""The ops that onnxruntime adds to ONNX, and that its optimiser and its quantiser write."""
