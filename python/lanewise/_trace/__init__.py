"""The tracer: NumPy's semantics on one item, down to the primitives of `_core.items`."""
