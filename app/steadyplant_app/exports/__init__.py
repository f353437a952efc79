"""A stored model as ONNX, C, Structured Text or an FMU."""
