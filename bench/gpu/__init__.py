"""The GPU benchmark: lanewise beside PyTorch, CuPy and cuBLAS. docs/gpu.md gives the method."""
