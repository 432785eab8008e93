// The polar factors from a = Σ dᵢ leftᵢᵀ rightᵢ, with a matrix in each lane. They need the values
// neither in order nor positive.
#pragma once

#include "backends/cpu/ops/svd/operands.h"
#include "small/signs.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::cpu::LANEWISE_TARGET {

template <class T, class Size>
class PolarTiles {
  using Real = RealOf<T>;

 public:
  HWY_INLINE PolarTiles(const SvdOperands<T>& operands, Size m, Size n)
      : operands_(operands),
        m_(m),
        n_(n),
        columns_(std::max(m, n), std::min(m, n)),
        u_(m, n),
        p_(n, n) {}

  /// For `rotation`,
  /// `determinant` is the product of theirs. The values were multiplied by `factor`.
  HWY_INLINE void store(Grid<T> left, Tile<T> right, const Pack<Real>* d, Vec<T> determinant,
                        Vec<T> factor, Group group) {
    const Size k = std::min(m_, n_);
    Pack<Real> signs[kBound<Size>];
    repeat(k, [&](int i) LANEWISE_LAMBDA { signs[i] = {sign_of<T>(d[i].re)}; });
    if (operands_.rotation) turn_the_least(d, determinant, signs);

    const Pack<T> zero = splat(T{0});  // as an addend it leaves no -0, whose sign neighbours chose
    const Tile<T> columns = columns_.tile();
    assign(columns, m_, k, [&](Index i, Index j) LANEWISE_LAMBDA {
      return scale(left(j, i), hn::Neg(signs[j].re));
    });
    subtract_product(u_.tile(), columns, right, m_, n_, k, true);
    assign(u_.tile(), m_, n_,
           [&](Index i, Index j) LANEWISE_LAMBDA { return add(zero, u_.tile()(i, j)); });
    u_.store(operands_.u, group);

    assign(columns, n_, k, [&](Index i, Index j) LANEWISE_LAMBDA {
      return scale(conj(right(j, i)), hn::Mul(signs[j].re, d[j].re));
    });
    subtract_upper_product(p_.tile(), columns, right, n_, k, true);
    const Tile<T> p = p_.tile();
    const Vec<T> unit = hn::Div(reals<T>(-1), factor);
    repeat(n_, [&](int i) LANEWISE_LAMBDA {
      p(i, i) = add_scaled(zero, from_real<T>(p(i, i).re), unit);
      for (int j = i + 1; j < n_; ++j) {
        p(j, i) = add_scaled(zero, conj(p(i, j)), unit);
        p(i, j) = add_scaled(zero, p(i, j), unit);
      }
    });
    p_.store(operands_.p, group);
  }

 private:
  /// Where u would be a reflection.
  HWY_INLINE void turn_the_least(const Pack<Real>* d, Vec<T> determinant, Pack<Real>* signs) const {
    Vec<T> least = hn::Abs(d[0].re);
    repeat(n_, [&](int i) LANEWISE_LAMBDA {
      determinant = hn::Mul(determinant, signs[i].re);
      least = hn::Min(least, hn::Abs(d[i].re));
    });
    Mask<T> reflects = hn::Lt(determinant, reals<T>(0));
    for (int i = n_ - 1; i >= 0; --i) {
      const Mask<T> turns = hn::And(reflects, hn::Eq(hn::Abs(d[i].re), least));
      signs[i] = {negated_if<T>(turns, signs[i].re)};
      reflects = hn::AndNot(turns, reflects);
    }
  }

  const SvdOperands<T>& operands_;
  Size m_, n_;
  LaneMatrix<T, Size, Size> columns_, u_, p_;
};

}  // namespace lanewise::cpu::LANEWISE_TARGET
HWY_AFTER_NAMESPACE();
