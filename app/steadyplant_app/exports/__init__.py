"""A stored model as ONNX, C or an FMU."""
