// The QR iteration on real symmetric tridiagonal matrices that have been through scaling.h.
//
// Each lane works on its own lowest unreduced block, with Wilkinson's shift, and keeps its bits
// outside it. The shift is explicit, as in EISPACK's tql2: unlike a bulge it passes a tiny
// off-diagonal entry unharmed, so only the bottom of a block need be tested after each sweep. And a
// rotation waits for the one before it for just an inverse root and two multiplications.
#pragma once

#include "backends/cpu/lanes/deflation.h"
#include "small/rotations.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::cpu::LANEWISE_TARGET {

template <class Real, int... k>
HWY_INLINE MaskStrands<Real, k...> are_negligible(Strands<Real, k...> square,
                                                  Strands<Real, k...> first,
                                                  Strands<Real, k...> second) {
  return {{is_negligible<Real>(square.strand[k], first.strand[k], second.strand[k])...}};
}

template <class Real, int kStrands>
class Tridiagonal {
  using Reals = Braid<Real, kStrands>;
  using Lanes = typename Reals::Lanes;

 public:
  Reals d[cutoffs::kLanes];  ///< the diagonal
  Reals e[cutoffs::kLanes];  ///< e[i] joins d[i] and d[i + 1]

  /// Gives a strand nothing to do.
  HWY_INLINE void clear(int strand, int n) {
    for (int i = 0; i < n; ++i) d[i].strand[strand] = e[i].strand[strand] = reals<Real>(0);
  }

  /// Leaves the eigenvalues in d, and returns the lanes that converged.
  template <class Vectors>
  HWY_NOINLINE Lanes diagonalise(int n, Vectors&& vectors) {
    int length = n - 1;  // e is zero from here on, in every lane
    Reals top = all(n);  // the first row of each lane's block
    for (int sweeps = 0;; ++sweeps) {
      const auto bottom =
          deflate(d, e, length, [&](int i) LANEWISE_LAMBDA { return negligible(i); });
      if (length == 0 || sweeps == kMostSweepsPerValue * n) {
        vectors.finish();
        return bottom.end < all(1);
      }
      const Lanes in_new_block = (all(0) < bottom.end) & (bottom.end < top + all(1));
      if (any(in_new_block))
        top = select(in_new_block, split(in_new_block, length, bottom.end), top);
      sweep(top, length, wilkinson_shift(bottom), vectors);
    }
  }

 private:
  HWY_INLINE static Reals all(Real value) { return Reals::all(value); }

  HWY_INLINE Lanes negligible(int i) const { return are_negligible(e[i] * e[i], d[i], d[i + 1]); }

  /// For the chosen lanes: zeroes every negligible e, and returns the top of the block of `row`.
  HWY_INLINE Reals split(const Lanes& chosen, int length, const Reals& row) {
    Reals top = all(0);
    for (int i = 0; i < length; ++i) {
      const Lanes parts = chosen & (all(i) < row) & negligible(i);
      e[i] = zero_if(parts, e[i]);
      top = select(parts, all(i + 1), top);
    }
    return top;
  }

  /// The eigenvalue of the bottom block that is nearer to c.
  HWY_INLINE static Reals wilkinson_shift(const Bottom<Reals>& bottom) {
    const Reals half_gap = (bottom.a - bottom.c) * all(0.5);
    const Reals square = bottom.b * bottom.b;
    const Reals radius = quick_root(add_product(square, half_gap, half_gap));
    return bottom.c - square / (half_gap + with_sign(radius, half_gap));
  }

  /// t - shift = q r becomes r q + shift. Rotation i takes (p, e[i]) to (r, 0), and leaves
  /// gamma + shift in d[i + 1]; the trace then gives d[i].
  template <class Vectors>
  HWY_INLINE void sweep(const Reals& top, int length, const Reals& shift, Vectors& vectors) {
    Reals p = d[0] - shift;
    Reals gamma = p;
    Reals c = all(1);
    Reals s = all(0);
    Lanes turned = all(0) < all(0);
    for (int i = 0; i < length; ++i) {
      const Reals square = e[i] * e[i];
      const Lanes turns = (top < all(i + 1)) & (all(kNegligibleSquare<Real>) < square);
      const Reals r_squared = add_product(square, p, p);
      const Reals over_r = inverse_root(r_squared);
      if (i > 0) e[i - 1] = select(turned, s * select(turns, r_squared * over_r, p), e[i - 1]);

      const Reals shifted = d[i + 1] - shift;
      const Reals next_p = select(turns, sub_product(p * shifted, square, c) * over_r, shifted);
      c = select(turns, p * over_r, all(1));
      s = zero_unless(turns, e[i] * over_r);
      const Reals next_gamma = c * next_p;
      d[i] = select(turns, d[i + 1] + (gamma - next_gamma), select(turned, gamma + shift, d[i]));
      vectors.rotate(i, c, s);
      p = next_p;
      gamma = next_gamma;
      turned = turns;
    }
    e[length - 1] = select(turned, s * p, e[length - 1]);
    d[length] = select(turned, gamma + shift, d[length]);
    vectors.end_sweep(length);
  }
};

}  // namespace lanewise::cpu::LANEWISE_TARGET
HWY_AFTER_NAMESPACE();
