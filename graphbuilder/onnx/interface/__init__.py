"""What programs that were written for ONNX Runtime use besides a session, under its own names."""
