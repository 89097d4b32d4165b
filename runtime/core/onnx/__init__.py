"""Translating graphs to ONNX, for export and for the ONNX Runtime backend.

Only `files` needs the `onnx` package.
"""
