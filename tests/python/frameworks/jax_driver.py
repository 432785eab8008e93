import jax
import jax.numpy as jnp
import numpy as np

from table import as_tuple


class Jax:
    xp = jnp
    array_type = jax.Array
    array = staticmethod(jnp.asarray)
    numpy = staticmethod(np.asarray)

    def __repr__(self):
        return "jax"

    def pullback(self, function, gradients):
        def pulled(*primals):
            _, pull = jax.vjp(lambda *xs: as_tuple(function(*xs)), *primals)
            return [x.conj() for x in pull(tuple(g.conj() for g in gradients))]

        return pulled

    def vjp(self, function, primals, gradients, *, by_rule=False):
        if by_rule:  # which a `vmap` over the gradients alone brings about
            pull = jax.vmap(lambda xs, gs: self.pullback(function, gs)(*xs), (None, 0))
            found = jax.jit(pull)(primals, [np.asarray(g)[None] for g in gradients])
            return [np.asarray(x)[0] for x in found]
        return [np.asarray(x) for x in jax.jit(self.pullback(function, gradients))(*primals)]

    def hvp(self, function, primals, gradients, directions):
        pulled = self.pullback(function, gradients)
        along = jax.jit(lambda xs, vs: jax.jvp(pulled, xs, vs)[1])
        return [np.asarray(x) for x in along(tuple(primals), tuple(directions))]


JAX = Jax()
