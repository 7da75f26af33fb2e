"""The ONNX backend: export, and running what was exported."""
