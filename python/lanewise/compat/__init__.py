"""Stand-ins for `numpy.linalg`, `scipy.linalg`, `torch.linalg` and `paddle.linalg`.

Each module keeps its framework's names, signatures, vector rules, return types and exceptions.
Whatever lanewise does not implement goes to the framework's own function. They take the values
of a fused function too, or else name the function to write there.
"""
