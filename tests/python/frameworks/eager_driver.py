"""What the drivers of PyTorch and Paddle share."""

from table import as_tuple


class Eager:
    """PyTorch and Paddle, whose `grad` functions are alike."""

    def __repr__(self):
        return self.xp.__name__

    def leaves(self, arrays):
        return [self.array(x, tracked=True) for x in arrays]

    def pull(self, outputs, leaves, gradients, by_rule):
        pairs = [(y, g) for y, g in zip(outputs, gradients, strict=True) if self.is_tracked(y)]
        ys, gs = map(list, zip(*pairs, strict=True)) if pairs else ([], [])
        found = self.grad(ys, leaves, gs, create_graph=by_rule, allow_unused=True) if ys else None
        found = found or [None] * len(leaves)
        return [
            self.xp.zeros_like(x) if g is None else g for x, g in zip(leaves, found, strict=True)
        ]

    def vjp(self, function, primals, gradients, *, by_rule=False):
        """In C++, or by the rule replayed in the framework."""
        leaves = self.leaves(primals)
        found = self.pull(as_tuple(function(*leaves)), leaves, map(self.array, gradients), by_rule)
        return [self.numpy(x) for x in found]

    def hvp(self, function, primals, gradients, directions):
        """The derivative of `vjp` along `directions`."""
        leaves = self.leaves(primals)
        first = self.pull(as_tuple(function(*leaves)), leaves, map(self.array, gradients), True)
        return [self.numpy(x) for x in self.pull(first, leaves, map(self.array, directions), False)]
