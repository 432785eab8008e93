#include "backends/cpu/blocked/workspace.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::cpu::LANEWISE_TARGET {
namespace {

/// Calls visit(entry, re, im) on a matrix of complex numbers and its two planes, a row at a time if
/// that is contiguous, and otherwise in bands that stay in cache.
template <class Complex, class Real, class Visit>
HWY_INLINE void for_each_complex(Strided<Complex> x, Strided<Real> re, Real* im, Visit visit) {
  using Part = std::conditional_t<std::is_const_v<Complex>, const Real, Real>;
  constexpr Index kBand = 16;
  const Index band = x.has_contiguous_rows() ? x.cols : kBand;
  for (Index left = 0; left < x.cols; left += band) {
    const Index width = std::min(band, x.cols - left);
    for (Index i = 0; i < x.rows; ++i) {
      auto* HWY_RESTRICT parts = reinterpret_cast<Part*>(&x(i, left));
      Real* HWY_RESTRICT reals = &re(i, left);
      Real* HWY_RESTRICT imags = im + (reals - re.data);
      if (x.col_stride == 1) {  // apart, so that it vectorises
        for (Index j = 0; j < width; ++j) visit(parts + 2 * j, reals[j], imags[j]);
      } else {
        for (Index j = 0; j < width; ++j) visit(parts + 2 * j * x.col_stride, reals[j], imags[j]);
      }
    }
  }
}

}  // namespace

template <class T>
void Workspace<T>::clear_padding(Index cols) const {
  if (cols % kLanes<T> == 0) return;
  const Rows<T> last = rows().from(0, cols / kLanes<T>);
  for (Index i = 0; i < rows_; ++i) last.store(i, 0, splat(T{0}));
}

template <class T>
void Workspace<T>::load(const Strided<const T>& from, Index i, Index j) const {
  const Strided<Real> re = plane(0, i, j, from.rows, from.cols);
  if constexpr (kIsComplex<T>) {
    const Real sign = from.conjugated ? -1 : 1;
    for_each_complex(from, re, re.data + width_,
                     [sign](const Real* parts, Real& real, Real& imag) LANEWISE_LAMBDA {
                       real = parts[0];
                       imag = sign * parts[1];
                     });
  } else {
    copy_matrices(from, re);
  }
}

template <class T>
void Workspace<T>::store(const Strided<T>& to, Index i, Index j) const {
  const Strided<Real> re = plane(0, i, j, to.rows, to.cols);
  if constexpr (kIsComplex<T>) {
    for_each_complex(to, re, re.data + width_,
                     [](Real* parts, Real real, Real imag) LANEWISE_LAMBDA {
                       parts[0] = real;
                       parts[1] = imag;
                     });
  } else {
    copy_matrices<T>(re, to);
  }
}

template <class T>
void Workspace<T>::load_transposed(const Workspace& from, Index i, Index j, Index height,
                                   Index width) const {
  clear_padding(height);
  for (int part = 0; part < (kIsComplex<T> ? 2 : 1); ++part) {
    copy_matrices<Real>(from.plane(part, i, j, height, width).transposed(),
                        plane(part, 0, 0, width, height));
  }
}

template <class T>
void Workspace<T>::conjugate(Index cols) const {
  const Rows<T> all = rows();
  for (Index i = 0; kIsComplex<T> && i < rows_; ++i) {
    for (Index j = 0; j < vectors_for<T>(cols); ++j) all.store(i, j, conj(all.load(i, j)));
  }
}

#define LANEWISE_INSTANTIATE(T) template class Workspace<T>;
LANEWISE_FOR_EACH_TYPE(LANEWISE_INSTANTIATE)

}  // namespace lanewise::cpu::LANEWISE_TARGET
HWY_AFTER_NAMESPACE();
