"""Everyday NumPy, on the variables of expressions.py, means what it means item by item."""

import re

import numpy as np
import pytest
import torch
from expressions import check_all, function_of, listed

import lanewise as lw

EXPRESSIONS = {
    "indexing": """
a[1, -1]; a[..., 1]; a[-1]; a[:, ::-1]; a[1:, None, 0]; a[[2, 0]]; a[:, [1, 1]]; x[None]; x[2:2]
x[k]; x[i]; a[k, 1:]; a[:, k]; a[np.arange(3), i[:3] % 4]; t[1, :, ::2]; t[..., k]; x[np.argmax(y)]
a[np.ix_([0, 2], [1, 3])]; a[np.ix_(i[:2] % 3, j[:2] % 4)]; m[np.triu_indices(3, 1)]
x[np.argsort(h)]; m[np.diag_indices_from(m)]; m[np.tril_indices_from(m)]
m[np.triu_indices_from(m, 1)]; x[np.array([True, False, True, True, False])]; np.take(x, i)
np.take(a, [0, 2], axis=1); np.take_along_axis(a, np.argsort(b, 1), 1); np.delete(x, 1)
np.delete(a, [0, 2], 1); a.flat[5]; np.compress([True, False, True], a, 0); np.choose(i % 2, [x, y])
np.choose(i, [x, 1, s], mode="clip"); np.choose(i - 2, [x, y], mode="wrap"); np.choose(k, v)
np.unravel_index(np.argmax(a), a.shape); np.unravel_index(i, (2, 3), order="F")
np.ravel_multi_index((i, j), (5, 6)); np.eye(5)[i]
np.ravel_multi_index((i, j), (3, 4), mode=("clip", "wrap"), order="F")
""",
    "shapes": """
a.T; a.mT; a.transpose(0, 1); np.transpose(t, (1, 0, 2)); a.reshape(2, 6); a.reshape(-1)
a.T.ravel(); x[:1].squeeze(); np.expand_dims(x, 1); a.swapaxes(-1, -2); np.broadcast_to(x, (2, 5))
len(a) * x; a.size + a.ndim * x; np.reshape(a, (4, 3), order="F"); np.ravel(t); a.flatten()
np.squeeze(a[:1]); np.moveaxis(t, 0, -1); np.rollaxis(t, 2); np.swapaxes(t, 0, 2); np.flip(a)
np.fliplr(a); np.flipud(a); np.rot90(a); np.roll(x, 2); np.roll(a, (1, -1), (0, 1)); np.repeat(v, 2)
np.repeat(a, [1, 0, 2], 0); np.tile(v, (2, 2)); np.resize(x, (2, 4)); np.atleast_1d(s)
np.atleast_2d(x); np.atleast_3d(a); np.broadcast_arrays(v[:, None], a); np.split(a, 2, 1)
np.array_split(x, 3); np.hsplit(a, [1]); np.vsplit(a, 3); np.dsplit(t, 2); np.copy(a)
np.shape(a)[0] * np.ndim(a) * np.size(a) * s
np.lib.stride_tricks.sliding_window_view(x, 3).mean(-1); np.permute_dims(a); np.matrix_transpose(t)
np.unstack(a); np.astype(x > 0, float)
""",
    "building": """
np.stack([x, 2 * x], 1); np.stack([x[0], 1, x[1]]); np.vstack([a, b[0]]); np.hstack([x, x[0]])
np.concatenate([x[:0], x]); np.concatenate([a, a], None); np.concat([v, x]); np.dstack([a, b])
np.column_stack([x, y, np.ones(5)]); np.column_stack([a, v]); np.hstack([a, m]); np.block([v, s])
np.block([[a, v[:, None]], [b[0], 1]]); np.block([[m, np.zeros((3, 3))], [np.eye(3), n]])
np.block([[[s]], [[u]]]); np.array([[np.cos(s), -np.sin(s)], [np.sin(s), np.cos(s)]])
np.asarray([x, y]); np.array(x, ndmin=2); np.asanyarray(x); np.ascontiguousarray(a.T)
np.asfortranarray(a); np.r_[v, 1, s]; np.c_[x, y]; np.append(v, 1); np.append(a, b, axis=0)
np.insert(x, 2, s); np.insert(a, 1, v, axis=1); np.insert(x, [0, 3, 3], v); np.insert(i, 0, q + 2)
np.zeros_like(a); np.ones_like(i); np.full_like(x, s); np.full((2, 2), s)
np.empty_like(x).shape[0] * s; np.eye(2); s * np.identity(3); np.diag(x, -1); np.diag(v)
np.diag(v, 2); np.diag(a); np.diag(a, 1); np.diag(i); np.diagflat(a[:2, :2], 1); a.diagonal(1)
a.diagonal(-1); np.diagonal(t, 0, 1, 2); np.tril(a, -2); np.triu(a, -1); np.triu(t); np.tril(v)
np.triu(a > 0); np.vander(v); np.vander(i, 3); np.vander(x, 4, increasing=True); np.vander(x, 0)
np.meshgrid(v, x); np.meshgrid(v, x, indexing="ij"); np.meshgrid(v, np.arange(2), sparse=True)
np.linspace(s, q, 5); np.linspace(0, s, 4, endpoint=False); np.linspace(h, x, 4, axis=1)
np.linspace(s, 1, 3, retstep=True); np.linspace(k, 7, 4, dtype=int); np.linspace(s, q, 1)
np.logspace(s, q, 3); np.logspace(0, 1, 3, base=h); np.geomspace(q, 10, 4)
np.geomspace(-h, -8, 3, axis=-1); np.pad(x, 2); np.pad(a, ((1, 0), (0, 2)), constant_values=s)
np.pad(a, 1, constant_values=((1, 2), (3, 4))); np.pad(a, 2, "edge"); np.pad(v, 7, "reflect")
np.pad(a, (1, 2), "symmetric"); np.pad(x, (6, 1), "wrap")
np.pad(x, 2, "reflect", reflect_type="odd"); np.pad(a, 1, "symmetric", reflect_type="odd")
np.pad(a, 1, "maximum"); np.pad(i, 1, "mean"); np.pad(x, 2, "median", stat_length=(2, 3))
np.pad(h, (2, 3), "linear_ramp", end_values=(1, 5)); np.pad(i, 3, "linear_ramp"); np.pad(mask, 1)
np.fromfunction(lambda r, d: r * s + d, (2, 3)); np.apply_along_axis(np.sum, 0, a)
np.apply_along_axis(lambda r: np.outer(r, r), 1, t[:, :2, :2])
np.apply_over_axes(np.sum, t, [0, 2]); np.require(x, float)
""",
    "writing": """
done(np.put(e := x.copy(), [0, 2], s), e); done(np.fill_diagonal(e := m.copy(), v), e)
done(np.put_along_axis(e := a.copy(), np.argmax(b, 1)[:, None], 0, 1), e)
done((e := x.copy()).sort(), e); done(np.copyto(e := x.copy(), y, where=mask), e)
done(np.putmask(e := x.copy(), mask, y), e); done(np.add.at(e := np.zeros(5), i, x), e)
done(np.mean(a, 0, out=(e := np.zeros(4))), e); done(np.dot(m, v, out=(e := np.empty_like(v))), e)
done(np.nan_to_num(e := x.copy(), copy=False), e); done(np.round(x, 1, e := np.zeros(5)), e)
done(np.sort(x[:1]).fill(0), x); done(np.einsum("ij->ji", e := a.copy()).fill(1), e)
done(np.pad(e := x.copy(), 0).fill(1), e)
""",
    "arithmetic": """
a**0; a**-2; a**7; a**9; abs(a) ** 0.5; abs(a) ** b; 2**a; a % b; a // b; -a; +a; a.astype(complex)
i + j; i / (j + 1); i // 2; i % 3; i**2; i * x; -i; i << 2; i & j; divmod(x, 2); mask * x; 1 - mask
a > b; (a > 0) & (b < 0); (a > 0) | ~(b < 0); (a > 0) ^ (b < 0); (a > 0) + (b > 0); a != a[0]
np.where(x > 0, 1, y); a.clip(0); np.clip(a, b - 1, b); np.clip(i, 1, 3); 1 / (1 + np.exp(-x))
np.exp(x - x.max()) / np.exp(x - x.max()).sum(); np.log(np.sum(np.exp(x))); np.maximum(x, 0)
np.round(x); np.round(x, 2); np.around(100 * x, -1); np.round(7 * i, -1); x.round(1); np.round(z, 1)
np.round(i, 1); np.fix(x); np.sinc(x); np.sinc(i); np.sinc(x / 100); np.i0(x[np.argmin(abs(x))] % 9)
np.nan_to_num(x); np.nan_to_num(x, nan=1, posinf=2, neginf=s); np.nan_to_num(z); np.nan_to_num(i)
np.isposinf(x); np.isneginf(x); np.isclose(x, y); np.isclose(x, x + 1e-7, equal_nan=True)
np.isclose(i, x, atol=1); np.isclose(z, z.conj(), rtol=1); np.allclose(x, x)
np.allclose(m, m.T, 0, 2); np.array_equal(x, x); np.array_equal(x, x, equal_nan=True)
np.array_equal(x, v); np.array_equiv(a, a[0]); np.array_equiv(x, v)
np.select([x < 0, x > 1], [-x, 1], y); np.select([mask], [i]); np.isin(i, [1, 3])
np.isin(a, x, invert=True); np.isin(k, i); np.piecewise(x, [x < 0, x >= 1], [-1, np.sqrt])
np.piecewise(x, [x < 0], [lambda e: -e * s, lambda e: np.where(e > 1, 1, e**2)])
np.piecewise(i, i > 2, [lambda e: e / 2]); np.piecewise(s, [s < 0, s > 0], [-1, 1])
np.unwrap(4 * x); np.unwrap(a, period=1, axis=0); np.unwrap(i, period=4); np.unwrap(x, 2, period=1)
""",
    "complex": """
(1j * a).conj(); np.angle(z); np.angle(z, deg=True); np.angle(x); np.real(z); np.imag(z); abs(z)
np.iscomplex(z); np.isreal(z); np.isreal(x); np.iscomplex(x); np.iscomplexobj(z) * s
np.isrealobj(z) * s; np.real_if_close(x); a + 0j == a; z.mean(); z.var(); np.std(c, 0); np.sort(z)
np.argsort(z); np.sort_complex(x); np.sort(np.round(z)); np.exp(1j * g); 1 / (g + 1j * h)
np.sqrt(g + 1j * h); np.tan(g + 1j * h); np.cosh(g + 1j * h); np.sign(g + 1j * h)
np.arcsin(g + 1j * h); np.fft.fft(g); np.fft.ifft(g + 1j * h, 4); np.fft.rfft(g, 8)
np.fft.irfft(g + 1j * h); np.fft.hfft(g, 5); np.fft.ihfft(g)
np.fft.irfft(g + 1j * h, 5, norm="ortho"); np.fft.fft(p, axis=0, norm="forward"); np.fft.fft2(p)
np.fft.ifft2(p, (2, 4)); np.fft.rfft2(p); np.fft.irfft2(1j * p + p); np.fft.fftn(p); np.fft.ifftn(p)
np.fft.rfftn(p); np.fft.irfftn(p + 0j); np.fft.fftshift(x); np.fft.ifftshift(x); np.fft.fft(i)
np.fft.rfftfreq(5) * s + np.fft.fftfreq(3)
""",
    "products": """
a[:, :0] @ x[:0]; m @ [v[0], 1, s]; m @ a; v @ w; t @ a.T; mask @ mask; i @ j; np.dot(v, m)
a.T.dot(v); np.dot(s, x); np.dot(2, x); np.dot(t, a.T); np.dot(m, t); np.dot(t, a[0]); np.dot(v, t)
np.dot(i, j); np.inner(a, b); np.inner(v, w); np.inner(t, t); np.inner(s, t); np.vdot(z, z[::-1])
np.vdot(a, b); np.outer(a, x); np.outer(i, mask); np.cross(v, w); np.cross(a[:, 0], a.T)
np.cross(a, b, axis=0); np.cross(v, [0, 0, 1]); np.cross(a, v, axisa=0, axisc=0)
np.cross(v[:2], w[:2]) means v[0] * w[1] - v[1] * w[0]
np.cross(i[:2], j[:3]) means np.cross(i[:3] * [1, 1, 0], j[:3])
np.trace(m); a.trace(1); np.trace(t, 0, 1, 2)
np.trace(a > 0); np.kron(m, a); np.kron(v, np.eye(2)); np.kron(t[:, :2, :2], t[:, :1, :2])
np.kron(s, u); np.tensordot(a, b); np.tensordot(t, a, 2); np.tensordot(t, a, ([2], [1]))
np.tensordot(v, w, 0); np.einsum("ij,j->i", m, v); np.einsum("ii", m); np.einsum("ii->i", m)
np.einsum("ij", a); np.einsum("ji", a); np.einsum("ij->", a); np.einsum("i,i", v, w)
np.einsum("ij,ij->i", a, b); np.einsum("i,j->ij", v, x); np.einsum("ij,kj", a, b)
np.einsum(",i", s, v); np.einsum("bij,bkj->bik", t, t); np.einsum("...j,kj->...k", t, a)
np.einsum("...i,...i", t, a); np.einsum("i,ij,j", g[:3], p, h[:3])
np.einsum("ij,jk,kl->li", p, p, p, optimize=True); np.einsum("i...->...", t)
np.einsum("ij,ij->j", p, p[:1]); np.einsum("iji->j", t[:, :, :2]); np.einsum("ij,kl->ikjl", m, a)
np.einsum("i,i", mask, i > 1); np.einsum("i,j->i", i, j); np.einsum(a, [0, 1], b, [2, 1], [2, 0])
np.einsum(t, [..., 0], a[0], [0]); np.einsum("i,i", z, z)
np.einsum("ijkl,kl", np.einsum("ij,kl", p, p), p); np.einsum("aB,Ba->Ba", a, b.T)
np.einsum("i,i", x[:0], y[:0]); len(np.einsum_path("ij,jk,kl", m, n, a)[0]) * s; np.convolve(x, v)
np.convolve(v, x, "same"); np.convolve(x, np.ones(3) / 3, "valid"); np.convolve(x, v[:2], "same")
np.convolve(i, j); np.convolve(s, x); np.correlate(x, v); np.correlate(v, x, "full")
np.correlate(v[:2], x, "same"); np.correlate(x, a[0], "same"); np.correlate(z, z[:2], "full")
np.correlate(v, a[0], "same"); np.correlate(v, x)
""",
    "reductions": """
x[:0].sum(); x[:0].prod(); sum(a); a.sum(-1); a.sum((0, 1), keepdims=True); np.prod(a, 0)
mask.sum(); a.max(1); a.min(0, keepdims=True); np.amax(t, (0, 2)); np.amin(i); np.max(x, initial=0)
np.min(a); (a > 1).any(0); (a > -1).all(); np.any(x); np.all(i); np.sum(x, where=mask); np.ptp(x)
np.ptp(a, 1); np.cumsum(x); np.cumprod(a, 1); a.cumsum(0)
np.cumulative_sum(x, include_initial=True); np.cumulative_prod(a, axis=1, include_initial=True)
np.maximum.accumulate(x); np.add.reduce(a); np.subtract.outer(x, v); np.count_nonzero(x)
np.count_nonzero(a > 0, axis=1, keepdims=True); a.mean(0); np.mean(t, (0, 2), keepdims=True)
i.mean(); mask.mean(); np.mean([s, u]); np.mean(s); np.mean(x, where=mask)
np.mean(x, dtype=np.float32); np.mean(x[:0]); x.var(); np.var(a, 1, ddof=1); np.var(i)
np.var(v, ddof=3); np.std(x); a.std(0, keepdims=True); np.std(x, where=mask, ddof=1)
(x - x.mean()) / x.std(); np.std(x, correction=1); np.var(a, 1, mean=v[:, None]); np.average(x)
np.average(x, weights=h); np.average(a, 1, h[:4], True); np.average(a, 0, [1, 2, 3], keepdims=True)
np.average(t, (2, 0), np.outer(h[:4], h[:2])); np.average(i, weights=j + 1)
np.average(a, 0, returned=True); np.cov(a); np.cov(x, y); np.cov(x)
np.cov(a, rowvar=False, bias=True); np.cov(a.T, b.T, False)
np.cov(x, y, aweights=h, fweights=i + 1); np.cov(x, y, ddof=2, fweights=i + 1); np.cov(c)
np.corrcoef(x, y); np.corrcoef(a); np.corrcoef(x); np.corrcoef(c); np.nansum(x); np.nansum(i)
np.nanprod(a, 0); np.nancumsum(x); np.nancumprod(a, 1); np.nanmean(x)
np.nanmean(a, 0, keepdims=True); np.nanmean(s); np.nanvar(a, 0, ddof=2); np.nanstd(x); np.nanstd(i)
np.nanmax(x); np.nanmin(a, 0); np.nanmax(v[:, None], 1); np.nanmin(x, initial=0); np.nanmax(i)
np.nanargmax(x); np.nanargmin(a, 1); np.nanargmax(v[:, None], 1); np.argmax(x); a.argmin()
np.argmax(a, 0); np.argmin(t, 1, keepdims=True); np.argmax(mask); i.argmin()
np.argmax(a, keepdims=True); np.argmax(abs(m), axis=-1)
""",
    "order": """
np.sort(x, descending=True) means -np.sort(-x); np.sort(z, descending=True) means -np.sort(-z)
np.sort(mask, descending=True) means np.sort(mask)[::-1]
np.sort(i.astype(np.uint8), descending=True) means np.sort(i.astype(np.uint8))[::-1]
np.argsort(a, 0, descending=True) means np.argsort(-a, 0, kind="stable")
np.partition(i, 1, descending=True)[1] means np.sort(i)[-2]
np.argpartition(h, 0, descending=True)[0] means np.argmax(h)
np.sort(x); np.sort(a, 0); np.sort(t, None); np.sort(i); np.sort(mask); np.sort(t, 1)
np.sort(x)[::-1][:2]; np.argsort(x, kind="stable"); np.argsort(t, None, kind="stable")
np.argsort(a, 0, kind="stable"); np.argsort(-i, kind="stable"); np.lexsort((x, i)); np.lexsort(a)
np.lexsort((a, b > 0), 0); np.partition(x, 2)[2]; np.sort(np.partition(a, 1)[:, :2])
x[np.argpartition(x, 1)[1]]; np.median(x); np.median(a); np.median(a, 0)
np.median(t, (0, 2), keepdims=True); np.median(i[:4]); np.median(abs(x - np.median(x)))
np.nanmedian(x); np.nanmedian(a, 0); np.nanmedian(v[:, None], 1); np.quantile(x, 0.3)
np.quantile(a, [0.25, 0.5], axis=1); np.quantile(x, q); np.percentile(i, 90)
np.percentile(t, [[10], [70]], (0, 1)); np.median(t, 1, keepdims=True)
np.nanquantile(x, [0.1, 0.6]); np.nanpercentile(a, 40, axis=1); np.percentile(i, 50, method="lower")
np.median(x[:0]); np.searchsorted(g, x); np.searchsorted(g, a, "right")
np.searchsorted([-1, 0, 0, 1], s); g.searchsorted(i); np.searchsorted(np.sort(x), y)
np.searchsorted(np.sort(x), x, "right"); np.searchsorted(x[:0], y)
np.searchsorted(x, y, sorter=np.argsort(x)); np.digitize(x, [-1, 0, 1])
np.digitize(x, g, right=True); np.digitize(x, g[::-1]); np.digitize(x, [1, 0, -1], True)
np.bincount(i, minlength=5); np.bincount(i, x, 6); np.bincount([0, 2, 2], v)
np.histogram(x, 4, (-1, 1)); np.histogram(x, 3); np.histogram(a, [-2, 0, 0.5, 3], density=True)
np.histogram(x, g, weights=h); np.histogram(i, 2); np.histogram(s); np.histogram_bin_edges(h, 3)
np.histogram2d(x, y, 2, [(-2, 2), (-1, 1)])
np.histogram2d(g, h, [-2, 1, 5], weights=h, density=True); np.histogramdd(p, (2, 1, 2))
""",
    "calculus": """
np.diff(x); np.diff(a, 2); np.diff(a, axis=0); np.diff(x, prepend=0); np.diff(mask)
np.diff(i, append=k); np.ediff1d(a); np.ediff1d(x, to_begin=s, to_end=[1, 2]); np.gradient(x)
np.gradient(a, 2, q); np.gradient(h, g); np.gradient(h, g, edge_order=2)
np.gradient(p, 0.5, axis=0, edge_order=2); np.gradient(i); np.gradient(x[:2]); np.trapezoid(x)
np.trapezoid(x, g); np.trapezoid(a, dx=q, axis=0); np.interp(x, g, y); np.interp(s, [0, 1, 2], v)
np.interp(a, g, h, left=0, right=s); np.interp(g, g, x); np.interp(x, [0, 1], [10, 20])
np.interp([0.5, 1], g, x); np.interp(x, [-1, 0, 0, 1], [0, 1, 2, 3])
np.interp(3 * g, [0.25, 2, 1], h[:3], period=3); np.interp(x, g, g + 1j * h); np.interp(x, [0], [s])
np.polyval(v, x); np.polyval([1, 2, 3], s); np.polyval(v, 2); np.polyval(i, j); np.polyadd(v, x)
np.polysub(v, x); np.polyder(x); np.polyder(x, 2); np.polyint(v); np.polyint(v, 2, [s, 1])
np.poly(h); np.polynomial.polynomial.polyval(x, v); np.polynomial.polynomial.polyval(s, [1, 2, 3])
np.polynomial.chebyshev.chebval(x, v); np.poly1d([1, 2, 3])(x); np.polyfit(g, h, 1)
np.polyfit(np.arange(5), h, 2); np.polyfit(g, np.stack([h, g * g], 1), 1, w=h, cov=True)
np.polyfit(g, h, 2, cov="unscaled"); np.polyfit(g, h, 1, full=True)[:4]
""",
    "scalars": """
max(s, 0.0); min(s, u, 0.5); max(x); max(abs(e) for e in x); min([s, u]); max(k, 1); float(s) * 2
float(k) / 3; int(s); x[int(q * 5)]; math.floor(s) + math.ceil(u); math.floor(k); complex(s, u)
complex(k, 1); math.sqrt(q); math.atan2(s, u); math.exp(s) * math.sin(u); math.hypot(s, 1)
math.pow(q, 2); math.log(q); math.sqrt(k); np.float32(x); np.float64(k); np.int8(i); np.bool_(s)
np.complex128(s); np.float64([s, u]); round(s, 1); sum(x); pow(s, 2); divmod(s, 2)
(math.sin(s) > 0) - (math.sin(s) < 0); (s.item() > 0) + (float(u) > -1) + True; ~(float(s) > 0)
(float(s) > 0) & (float(u) > 0); -(int(k) == 1); 2 ** int(k) - (1 << int(k)) * 3; 7 >> int(k)
(max(float(s), 0.0) > 0) + (complex(s, u) == 0); isinstance(float(s), np.floating) * s
max(len(e) for e in (x, v)) * s; int(3.5) * float("2") * s; max(["a", "b"]).count("b") * s
""",
}
#: What NumPy 1 lacks, or does differently.
RECENT = (
    *(".mT", "concat(", "permute_dims", "matrix_transpose", "unstack", "np.astype", "trapezoid"),
    *("cumulative_", "correction=", "mean=", "np.sign(g", "(2, 0), np.outer"),
    *("geomspace(-h", "isclose(z", "histogram(s)", "dot(2, (", 'einsum(",i", 2', "closest_obs"),
)


def available(texts):
    is_old = np.lib.NumpyVersion(np.__version__) < "2.1.0"
    return [text for text in texts if not (is_old and any(name in text for name in RECENT))]


@pytest.mark.parametrize("single", [False, True], ids=["float64", "float32"])
@pytest.mark.parametrize("topic", EXPRESSIONS)
def test_expressions_mean_what_they_do_in_numpy(topic, single):
    check_all(available(listed(EXPRESSIONS[topic])), single=single)


def test_narrow_integers_wrap_only_where_they_do_in_numpy():
    texts = """
np.dot(2, B); np.einsum(",i", 2, B); np.einsum("i,i", B, B); np.convolve(B, B); np.diff(B); B.mean()
np.unwrap(B.astype(np.int8), period=7)
np.pad(B, 2, "reflect", reflect_type="odd"); np.median(B[:4]); np.vander(B)
np.choose(i, [B, 1], mode="clip"); done(np.einsum("i->i", e := B.copy()).fill(1), e); np.kron(B, B)
"""
    check_all(available(listed(texts.replace("B", "(60 * j).astype(np.uint8)"))))


def test_every_method_of_a_quantile():
    methods = """inverted_cdf averaged_inverted_cdf closest_observation interpolated_inverted_cdf
        hazen weibull linear median_unbiased normal_unbiased lower higher midpoint nearest"""
    texts = (
        f"np.{name}(np.clip({data}, -9, 9), np.arange(9) / 8, method={method!r})"
        for method in methods.split()
        for name, data in [("quantile", "a"), ("nanquantile", "x")]
    )
    check_all(available(texts))


@pytest.mark.parametrize("n", [0, 1, 2, 6, 7, 11, 13])
def test_the_network_sorts_every_sequence_of_zeros_and_ones(n):
    bits = (np.arange(2**n)[:, None] >> np.arange(n)) & 1
    values, order = lw.fuse(lambda x: (np.sort(x), np.argsort(x)), ndim=1)(bits)
    np.testing.assert_array_equal(values, np.sort(bits))
    np.testing.assert_array_equal(order, np.argsort(bits, kind="stable"))


SMOOTH = """
np.sort(x); np.median(a, 0); np.quantile(x, q); np.nanstd(x); np.corrcoef(x, y); np.interp(x, g, y)
np.einsum("bij,kj,bk->i", t, a, t[..., 0]); np.convolve(x, v); np.sinc(x); np.polyfit(g, x, 2)
np.gradient(x, g); np.cross(v, w); np.pad(a, 1, "mean"); abs(np.fft.rfft(x)); np.bincount(i, x, 5)
np.linspace(s, u, 3); np.unwrap(4 * x); np.vander(v); np.diag(v, 1); np.kron(v, w)
"""


@pytest.mark.parametrize("text", listed(SMOOTH))
def test_derivatives_to_second_order(text):
    function, arguments, ranks = function_of(text)
    leaves = [torch.tensor(x[0], requires_grad=x.dtype.kind == "f") for x in arguments]
    fused = lw.fuse(function, ndim=ranks)
    assert torch.autograd.gradcheck(fused, leaves, check_forward_ad=True, fast_mode=True)
    assert torch.autograd.gradgradcheck(fused, leaves, fast_mode=True)


@pytest.mark.parametrize(
    ("function", "point", "slope", "curvature"),
    [
        (np.sinc, 0, 0, -(np.pi**2) / 3),
        (np.sinc, 1e-9, -(np.pi**2) / 3e9, -(np.pi**2) / 3),
        (np.i0, 0, 0, 0.5),
        (lambda x: np.var(np.stack([x, 0])), 0, 0, 0.5),
        (lambda x: np.var(np.stack([1j * x, 0])), 0, 0, 0.5),
        (lambda x: np.vander(x[None], 3).sum(), 0, 1, 2),
        (lambda x: np.interp(x, [0, 1, 2], [0, 3, 6]), 1, 3, 0),
        (lambda x: np.interp(x, [0, 1, 2], [0, 3, np.inf]), 0.5, 3, 0),
        (lambda x: np.nanmean(x * x + np.array([1, np.nan, 3])), 1, 2, 2),
        (lambda x: np.nanvar(np.array([x, np.nan, 0])), 2, 1, 0.5),
        (lambda x: np.nanmedian(np.array([x, np.nan, 0])), 2, 0.5, 0),
        (lambda x: np.corrcoef([-1, 0, 1], [-1, x, 1])[0, 1], 0, 0, -1 / 3),
        (lambda x: np.piecewise(x, [x > 0], [np.sqrt, np.square]), -1, -2, 2),
    ],
)
def test_derivatives_at_special_points(function, point, slope, curvature):
    x = torch.tensor(point, dtype=torch.float64, requires_grad=True)
    fused = lw.fuse(lambda x: function(x) + x**3, ndim=0)
    (first,) = torch.autograd.grad(fused(x), x, create_graph=True)
    (second,) = torch.autograd.grad(first, x)
    expected = [slope + 3 * point**2, curvature + 6 * point]
    np.testing.assert_allclose([first.item(), second.item()], expected, 1e-12, 1e-15)


@pytest.mark.parametrize(
    "text",
    listed("""
np.bincount(i - 3, minlength=5); np.choose(i, [x, y]); np.digitize(s, x); np.quantile(x, 1 + q)
np.cov(x, aweights=-h); np.unravel_index(i, (2,)); np.histogram(x, y)
np.ravel_multi_index((i, j), (2, 2)); math.sqrt(-q); math.log(0 * q); int(q * math.nan)
"""),
)
def test_an_item_fails_where_numpy_raises_for_its_values(text):
    function, arguments, ranks = function_of(text)
    arguments = [x[0] for x in arguments]
    with pytest.raises(ValueError):  # noqa: PT011
        function(*arguments)
    with pytest.raises(lw.LinAlgError):
        lw.fuse(function, ndim=ranks)(*arguments)


@pytest.mark.parametrize(
    "text",
    listed("""
np.mean(a, 2); np.median(a, (0, 0)); np.argmax(x[:0]); np.sort(s); np.cross(x, y); np.dot(a, b)
np.einsum("ij,jk", a, b); np.einsum("i->j", x); np.pad(x, -1); np.pad(x, 1, "no"); np.diag(t)
np.block([[a], a]); np.quantile(x, 2); np.quantile(x, 0.5, method="no"); np.searchsorted(a, s)
np.interp(s, g, v); np.convolve(a, x); np.gradient(x[:1]); np.average(a, weights=v); np.vander(a)
np.select([x], [y]); np.polyfit(x, v, 1); np.fft.fft(x, 0); np.insert(x, 9, s); np.partition(x, 7)
np.linspace(s, u, -1); np.histogram(x, 0); np.histogram(x, 2, (1, 0)); np.cov(t); np.bincount(x)
"""),
)
def test_a_mistake_raises_what_it_does_in_numpy(text):
    function, arguments, ranks = function_of(text)
    with pytest.raises((TypeError, ValueError, IndexError)) as raised:
        function(*(x[0] for x in arguments))
    with pytest.raises(raised.type):
        lw.fuse(function, ndim=ranks)(*arguments)


@pytest.mark.parametrize(
    "text",
    listed("np.cross(v, w); np.outer(v, w); np.trace(m); la.norm(v); np.dot(m, v); a.mean(0)")
    + listed("np.std(x); np.nanmean(x); np.sort(x); np.median(x); np.diag(v); np.sinc(x)"),
)
def test_everyday_code_in_single_precision_has_no_step_in_double(text, capsys):
    function, arguments, ranks = function_of(text)
    lw.fuse(function, ndim=ranks).explain(*(x.astype("f") for x in arguments))
    steps = [line for line in capsys.readouterr().out.splitlines() if "constant" not in line]
    assert set(re.findall(r"\b(?:float|int)\d+", " ".join(steps))) == {"float32"}


def test_bincount_fails_an_item_that_needs_more_bins():
    fused = lw.fuse(lambda i: np.bincount(i, minlength=2), ndim=1)
    counts, info = fused([[1, 1], [0, 2]], return_info=True)
    assert counts[0].tolist() == [0, 2]
    assert (info != 0).tolist() == [False, True]
