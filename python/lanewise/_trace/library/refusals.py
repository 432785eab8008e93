"""What to write in place of the functions that a fused function cannot use."""

from lanewise._trace.array import Traced

_SHAPE = "the shape of its result depends on the data, so "
_FIRSTS = "with s = np.sort(a, None), the mask np.append(True, s[1:] != s[:-1])"
_OUTSIDE = "return the array, and apply that to the result"

_ADVICE = {
    "nonzero flatnonzero argwhere": _SHAPE + "keep the mask: np.argmax(mask) is the first place, "
    'and np.argsort(~mask, kind="stable") lists them all first',
    "__array_interface__": "in place of as_strided, write np.lib.stride_tricks.sliding_window_view",
    "place": "write np.where(mask, values[np.cumsum(mask) - 1], a)",
    "trim_zeros": _SHAPE + "keep the zeros: np.argmax(a != 0) counts the leading ones",
    "unique unique_all unique_counts unique_inverse unique_values union1d": _SHAPE
    + f"use a mask: {_FIRSTS} marks the first of each value",
    "in1d": "write np.isin(a, b)",
    "intersect1d": _SHAPE + "use the mask np.isin(a, b)",
    "setdiff1d setxor1d": _SHAPE + "use the mask np.isin(a, b, invert=True)",
    "polymul": "it drops leading zeros, so write np.convolve(a, b), which keeps them",
    "polydiv": "it drops leading zeros, so divide in a loop over k, from r = np.array(a): "
    "q[k] = r[k] / b[0]; r[k : k + len(b)] -= q[k] * b",
    "packbits": "for up to 8 bits, write np.sum(bits << (7 - np.arange(len(bits))))",
    "unpackbits": "write (a[:, None] >> (7 - np.arange(8))) & 1",
    "min_scalar_type": "it depends on the data, so write np.result_type(a)",
    "array2string array_repr array_str save savetxt savez savez_compressed": _OUTSIDE,
    "busday_count busday_offset datetime_as_string is_busday": _OUTSIDE,
}
for _names, _advice in _ADVICE.items():
    Traced.refusals.update(dict.fromkeys(_names.split(), _advice))

# numpy.emath, whose functions have the names of ufuncs.
_COMPLEX = "the type of its result depends on the data, so write "
for _name in ("sqrt", "log", "log2", "log10", "arccos", "arcsin", "arctanh"):
    Traced.refusals[_name] = f"{_COMPLEX}np.{_name}(x + 0j)"
Traced.refusals["power"] = f"{_COMPLEX}np.power(x + 0j, p)"
Traced.refusals["logn"] = f"{_COMPLEX}np.log(x + 0j) / np.log(n + 0j)"
