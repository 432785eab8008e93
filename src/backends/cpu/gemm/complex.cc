// Complex products as real ones. One way goes over b twice and the other over c, so the shape
// picks.
#include <optional>

#include "backends/cpu/gemm/packed.h"
#include "backends/cpu/gemm/product.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::cpu::LANEWISE_TARGET {
namespace {

/// Contiguous rows of complex numbers, as rows of reals twice as long.
template <class Real, class Complex>
Strided<Real> as_reals(const Strided<Complex>& x) {
  return {
      reinterpret_cast<Real*>(x.data), x.rows, 2 * x.cols, 2 * x.row_stride, 1, 2 * x.batch_stride};
}

/// A real alpha is the real kernel's to apply: as a complex factor it would turn infinity into NaN.
template <class T>
RealOf<T> real_alpha(const Product<T>& p) {
  return p.alpha.imag() == 0 ? p.alpha.real() : 1;
}

/// A row of c is the sum over k of re(a_k) b_k + im(a_k) (i b_k), a real product of twice the
/// depth. So b is packed as those two rows, with alpha and conjugation.
template <class Real>
void multiply_deeper(Product<std::complex<Real>> p, Lookahead* ahead) {
  using T = std::complex<Real>;
  std::optional<Packed<T>> a;
  if (!p.a.has_contiguous_rows()) p.a = a.emplace(p.a, p.count).run();
  const Real sign = imaginary_sign(p.a);

  const Index distinct = p.b.batch_stride == 0 ? 1 : p.count;
  const Packed<T> both(2 * p.b.rows, p.b.cols, distinct);
  Strided<T> b = both.run();
  const Index stride = b.row_stride;
  copy_matrices(p.b, Strided<T>{b.data, p.b.rows, b.cols, 2 * stride, 1, b.batch_stride}, distinct);
  for (Index k = 0; k < distinct * p.b.rows; ++k) {
    T* row = b.data + 2 * k * stride;
    if (p.alpha.imag() != 0) {
      for (Index j = 0; j < b.cols; ++j) row[j] *= p.alpha;
    }
    const auto* HWY_RESTRICT plain = reinterpret_cast<const Real*>(row);
    auto* HWY_RESTRICT turned = reinterpret_cast<Real*>(row + stride);
    for (Index j = 0; j < 2 * b.cols; j += 2) {
      turned[j] = -sign * plain[j + 1];
      turned[j + 1] = sign * plain[j];
    }
  }
  if (distinct == 1) b.batch_stride = 0;
  multiply_block(
      Product<Real>{as_reals<const Real>(p.a), as_reals<const Real>(b), as_reals<const Real>(p.add),
                    as_reals<Real>(p.c), real_alpha(p), p.count},
      ahead);
}

/// c = re(a) b + i im(a) b, from a real product of twice the height, which reads b in place.
template <class Real>
void multiply_taller(Product<std::complex<Real>> p, Lookahead* ahead) {
  using T = std::complex<Real>;
  std::optional<Packed<T>> a;
  std::optional<Packed<T>> b;
  if (!p.a.has_contiguous_cols()) p.a = a.emplace(p.a.transposed(), p.count).run().transposed();
  if (!p.b.has_contiguous_rows()) p.b = b.emplace(p.b, p.count).run();
  const Packed<T> packed(2 * p.c.rows, p.c.cols, p.count);
  const Strided<Real> parts = as_reals<Real>(packed.run());
  multiply_block(Product<Real>{as_reals<const Real>(p.a.transposed()).transposed(),
                               as_reals<const Real>(p.b),
                               {},
                               parts,
                               real_alpha(p),
                               p.count},
                 ahead);

  const Real a_sign = imaginary_sign(p.a);
  const Real b_sign = imaginary_sign(p.b);
  const Index n = p.c.cols;
  for (Index matrix = 0; matrix < p.count; ++matrix) {
    for (Index i = 0; i < p.c.rows; ++i) {
      Real* HWY_RESTRICT sum = &parts.from(matrix)(2 * i, 0);
      const Real* HWY_RESTRICT turned = sum + parts.row_stride;
      for (Index j = 0; j < 2 * n; j += 2) {
        sum[j] = sum[j] + -a_sign * b_sign * turned[j + 1];
        sum[j + 1] = b_sign * sum[j + 1] + a_sign * turned[j];
      }
      if (p.alpha.imag() != 0) {
        for (Index j = 0; j < n; ++j) reinterpret_cast<T*>(sum)[j] *= p.alpha;
      }
      auto* row = reinterpret_cast<Real*>(&p.c.from(matrix)(i, 0));
      if (p.add) {
        const auto* addends = reinterpret_cast<const Real*>(&p.add.from(matrix)(i, 0));
        for (Index j = 0; j < 2 * n; ++j) row[j] = sum[j] + addends[j];
      } else {
        for (Index j = 0; j < 2 * n; ++j) row[j] = sum[j];
      }
    }
  }
}

}  // namespace

template <class Real>
void multiply_block(Product<std::complex<Real>> p, Lookahead* ahead) {
  if (2 * p.c.rows <= p.a.cols) return multiply_taller(p, ahead);
  multiply_deeper(p, ahead);
}

template void multiply_block(Product<std::complex<float>>, Lookahead*);
template void multiply_block(Product<std::complex<double>>, Lookahead*);

}  // namespace lanewise::cpu::LANEWISE_TARGET
HWY_AFTER_NAMESPACE();
