"""What the ONNX and PyTorch exporters share: the model, its free axes, rule tables and refusals."""
