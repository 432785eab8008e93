#include "backends/cpu/blocked/solver.h"

#include "backends/cpu/gemm/product.h"
#include "backends/cpu/simd/dot.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::cpu::LANEWISE_TARGET {
namespace {

template <class T>
using Triangular = typename Factors<T>::Triangular;

/// The steps of a solve, on a right-hand side that offers swap, conjugate and substitute.
/// A conjugated triangle is applied as conj(t⁻¹ conj(x)).
template <class T, class Swap, class Conjugate, class Substitute>
HWY_INLINE void apply(const Factors<T>& a, Swap swap, Conjugate conjugate, Substitute substitute) {
  for (Index k = 0; a.pivots != nullptr && !a.swaps_last && k < a.n; ++k) swap(k, a.pivots[k] - 1);
  bool conjugated = false;
  for (const Triangle triangle : {Triangle::lower, Triangle::upper}) {
    const auto& factor = triangle == Triangle::lower ? a.lower : a.upper;
    if (!factor) continue;
    if (std::exchange(conjugated, factor->conjugated) != factor->conjugated) conjugate();
    substitute(*factor, triangle);
  }
  if (conjugated) conjugate();
  for (Index k = a.n - 1; a.pivots != nullptr && a.swaps_last && k >= 0; --k)
    swap(k, a.pivots[k] - 1);
}

/// Forward substitution on a few entries of a vector that are `step` apart.
template <class T, class Size>
HWY_INLINE void substitute_few(Scalars<T> lower, bool unit, Size size, T* x, Index step) {
  T values[kDotRows];
  repeat(size, [&](int i) LANEWISE_LAMBDA {
    T value = x[i * step];
    for (int k = 0; k < i; ++k) value -= lower(i, k) * values[k];
    x[i * step] = values[i] = unit ? value : value / lower(i, i);
  });
}

/// Follows memory. Along rows, a block of x gathers from all that is solved; along columns, it
/// scatters to all that is not.
template <class T>
HWY_NOINLINE void substitute_vector(const Triangular<T>& t, Triangle triangle, Index n, T* x) {
  const Scalars<T> a = t.entries;
  const bool lower = triangle == Triangle::lower;
  const bool by_rows = a.col_stride == 1;
  const auto block = [&](Index done, auto size) LANEWISE_LAMBDA {
    const Index rest = n - done - size;
    const Index here = lower ? done : rest;
    const Index solved = lower ? 0 : here + size;
    if (by_rows && done > 0) {
      const T* rows[kDotRows];
      for (int r = 0; r < kDotRows; ++r)
        rows[r] = a.from(here + std::min(r, size - 1), solved).data;
      T sums[1][kDotRows] = {};
      with_widest(Tag<T>(), done, [&](auto d) LANEWISE_LAMBDA {
        const auto column = [&](int, Index k)
                                LANEWISE_LAMBDA { return hn::LoadU(d, x + solved + k); };
        dot_rows(d, rows, column, done, sums);
      });
      for (int r = 0; r < size; ++r) x[here + r] -= sums[0][r];
    }
    const Scalars<T> corner = a.from(here, here);
    substitute_few(lower ? corner : corner.turned(size), t.unit, size,
                   x + (lower ? here : here + size - 1), lower ? 1 : -1);
    if (by_rows) return;
    const Scalars<T> columns = a.from(lower ? here + size : 0, here);
    T* HWY_RESTRICT y = x + (lower ? here + size : 0);
    T found[kDotRows];
    std::copy_n(x + here, int{size}, found);
    const auto scatter = [&](Index stride) LANEWISE_LAMBDA {
      for (Index i = 0; i < rest; ++i) {
        for (int k = 0; k < size; ++k)
          y[i] -= columns.data[i * stride + k * a.col_stride] * found[k];
      }
    };
    a.row_stride == 1 ? scatter(1) : scatter(a.row_stride);  // the first vectorises
  };
  for_blocks<kDotRows>(Index{0}, n, block);
}

/// Nearly all of a long substitution is products with the blocks off the diagonal, which a team can
/// share. Each block of x first gathers from all that is solved.
template <class T>
void substitute_long_vector(Triangular<T> t, Triangle triangle, Index n, T* x, const Team& team) {
  constexpr Index kBlockRows = cutoffs::kVectorBlock;
  const Scalars<T> entries = t.entries;
  const Strided<const T> a{entries.data, n, n, entries.row_stride, entries.col_stride};
  const Strided<T> column = Strided<T>::row_major(x, n, 1, 1);
  const bool lower = triangle == Triangle::lower;
  constexpr Index kBandsByRows = 8, kBandsByColumns = 2;  // of a block, for the team to share
  const Index band = kBlockRows / (entries.col_stride == 1 ? kBandsByRows : kBandsByColumns);
  for (Index done = 0; done < n; done += kBlockRows) {
    const Index size = std::min(kBlockRows, n - done);
    const Index here = lower ? done : n - done - size;
    const Index solved = lower ? 0 : here + size;
    parallel_for(team, done == 0 ? 0 : divide_up(size, band), [&](Index item) {
      const Index top = here + item * band;
      const Strided<T> y = column.block(top, 0, std::min(band, here + size - top), 1);
      multiply(Product<T>{a.block(top, solved, y.rows, done), column.block(solved, 0, done, 1), y,
                          y, -1});
    });
    t.entries = entries.from(here, here);
    substitute_vector(t, triangle, size, x + here);
  }
}

}  // namespace

template <class T>
void solve_columns(const Factors<T>& a, const Workspace<T>& x, Index cols, Index zeros,
                   const Team& team) {
  const Index n = a.n;
  const Index vectors = vectors_for<T>(cols);
  const Scratch<Reciprocal<T>> reciprocals(n);
  apply(
      a,
      [&](Index i, Index other) LANEWISE_LAMBDA {
        if (i != other) x.rows().swap(i, other, vectors);
      },
      [&]() LANEWISE_LAMBDA { x.conjugate(cols); },
      [&](const Triangular<T>& t, Triangle triangle) LANEWISE_LAMBDA {
        const bool lower = triangle == Triangle::lower;
        const Index size = lower ? n - zeros : n;
        const Scalars<T> entries = lower ? t.entries.from(zeros, zeros) : t.entries.turned(n);
        for (Index k = 0; k < size && !t.unit; ++k)
          reciprocals[k] = reciprocal_of(entries.load(k, k));
        substitute(entries, {t.unit, reciprocals.data()},
                   lower ? x.rows(zeros) : x.rows().upside_down(n), size, vectors, team);
      });
}

template <class T>
void solve_vector(const Factors<T>& a, T* x, const Team& team) {
  if constexpr (kIsComplex<T>) {  // whose parts may lie apart, which only the broadcasts can read
    const Workspace<T> column(a.n, 1);
    load_whole<T>(Strided<T>::row_major(x, a.n, 1, 1), column);
    solve_columns(a, column, 1, 0, team);
    column.store(Strided<T>::row_major(x, a.n, 1, 1));
  } else {
    apply(
        a, [&](Index i, Index other) { std::swap(x[i], x[other]); }, [] {},
        [&](const Triangular<T>& t, Triangle triangle) {
          if (team.threads > 1) return substitute_long_vector(t, triangle, a.n, x, team);
          substitute_vector(t, triangle, a.n, x);
        });
  }
}

LANEWISE_INSTANTIATE_FUNCTION(solve_columns);
LANEWISE_INSTANTIATE_FUNCTION(solve_vector);

}  // namespace lanewise::cpu::LANEWISE_TARGET
HWY_AFTER_NAMESPACE();
