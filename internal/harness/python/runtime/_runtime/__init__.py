"""What runs a harness inside the interpreter, beside the SDK."""
