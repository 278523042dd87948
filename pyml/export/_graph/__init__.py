"""The parts that ONNX graphs are built from, whichever model they compute."""
