// Computes u = lᴴ, whose rows suit the vectors, and mirrors each finished block into l, which then
// serves as the left operand of what follows.
#include "backends/cpu/blocked/factor.h"
#include "backends/cpu/simd/lost_pivot.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::cpu::LANEWISE_TARGET {
namespace {

/// Columns that are loaded or updated together, down to the bottom of their diagonal block.
constexpr Index kPanel = 64;

template <class T>
struct Cholesky {
  const Workspace<T>& work;
  Reciprocal<T>* reciprocals;
  const Team& team;

  /// Writes the adjoint of the block at (i, j) to (j, i).
  void mirror(Index i, Index j, Index height, Index width) const {
    using Real = RealOf<T>;
    copy_matrices<Real>(work.plane(0, i, j, height, width).transposed(),
                        work.plane(0, j, i, width, height));
    if constexpr (kIsComplex<T>) {
      const Strided<Real> imag = work.plane(1, j, i, width, height);
      copy_matrices<Real>(work.plane(1, i, j, height, width).transposed(), imag);
      for (Index row = 0; row < width; ++row) {
        for (Index col = 0; col < height; ++col) imag(row, col) = -imag(row, col);
      }
    }
  }

  HWY_NOINLINE void leaf(Index first, Index size) const {
    const Rows<T> block = work.rows(first, first);
    const Scalars<T> entries = work.scalars(first, first);
    const Ints<T> lanes = hn::Iota(IntTag<T>(), 0);
    for (Index k = 0; k < size; ++k) {
      const Vec<T> root = hn::Sqrt(entries.load(k, k).re);
      const Vec<T> reciprocal = hn::Div(reals<T>(1), root);
      reciprocals[first + k] = {reals<T>(1), from_real<T>(reciprocal)};
      // Columns before k hold l already, and column k now gets its part.
      const Mask<T> later = greater<T>(lanes, ints<T>(k));
      const Mask<T> this_column = equal<T>(lanes, ints<T>(k));
      const auto revise = [&](Index i, Pack<T> here, Pack<T> after) LANEWISE_LAMBDA {
        block.store(i, 0, select(later, after, select(this_column, here, block.load(i, 0))));
      };
      const Pack<T> row = scale(block.load(k, 0), reciprocal);
      revise(k, from_real<T>(root), row);
      for (Index i = k + 1; i < size; ++i) {
        const Pack<T> l = conj(entries.load(k, i));
        revise(i, l, sub_product(block.load(i, 0), l, row));
      }
    }
  }

  void factor(Index begin, Index end) const {
    if (end - begin <= kLanes<T>) return leaf(begin, end - begin);
    const Index depth = split_point<T>(end - begin);
    const Index middle = begin + depth;
    factor(begin, middle);
    substitute(work.scalars(begin, begin), {false, reciprocals + begin}, work.rows(begin, middle),
               depth, vectors_for<T>(end - middle), team);
    mirror(begin, middle, depth, end - middle);
    for (Index left = middle; left < end; left += kPanel) {
      const Index right = std::min(end, left + kPanel);
      subtract_product(work.rows(middle, left), work.scalars(middle, begin), work.rows(begin, left),
                       right - middle, vectors_for<T>(right - left), depth, team);
    }
    factor(middle, end);
  }
};

}  // namespace

template <class T>
std::int32_t load_and_factor_cholesky(const Strided<const T>& a, const Workspace<T>& work,
                                      const Team& team) {
  const Index n = a.rows;
  work.clear_padding(n);
  for (Index left = 0; left < n; left += kPanel) {
    const Index right = std::min(n, left + kPanel);
    work.load(a.transposed().conjugated_if(kIsComplex<T>).block(0, left, right, right - left), 0,
              left);
  }
  const Scratch<Reciprocal<T>> reciprocals(n);
  Cholesky<T>{work, reciprocals.data(), team}.factor(0, n);
  for (Index k = 0; k < n; ++k) {
    if (!(std::real(work.scalars()(k, k)) > 0)) return static_cast<std::int32_t>(k + 1);
  }
  return 0;
}

template <class T>
std::int32_t lost_minor(const Strided<const T>& a, const Workspace<T>& l) {
  const Index n = a.rows;
  const auto entry = [&](Index i, Index j) LANEWISE_LAMBDA { return splat(a.value(i, j)); };
  for (Index k = 1; k < n; ++k) {
    if (std::norm(l.scalars()(k, k)) <= suspect_pivot<RealOf<T>>(n) * std::real(a(k, k)))
      return static_cast<std::int32_t>(hn::GetLane(lost_cholesky_pivot<T>(l.scalars(), n, entry)));
  }
  return 0;
}

LANEWISE_INSTANTIATE_FUNCTION(load_and_factor_cholesky);
LANEWISE_INSTANTIATE_FUNCTION(lost_minor);

}  // namespace lanewise::cpu::LANEWISE_TARGET
HWY_AFTER_NAMESPACE();
