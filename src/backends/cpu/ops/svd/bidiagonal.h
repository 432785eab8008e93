// Golub and Kahan's QR iteration on real upper bidiagonal matrices near kReflectedSize.
//
// Each lane chases a bulge down its own lowest unreduced block. Outside that its bulge is zero, so
// its rotations are exactly the identity, and it keeps its bits.
#pragma once

#include "backends/cpu/lanes/deflation.h"
#include "small/scaling.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::cpu::LANEWISE_TARGET {

template <class Real, int kStrands>
class Bidiagonal {
  using Reals = Braid<Real, kStrands>;
  using Lanes = typename Reals::Lanes;

  static constexpr Real kRoundoff = std::numeric_limits<Real>::epsilon() / 2;
  /// A rotation drops what is below the root of kNegligibleSquare. Beside an entry this large that
  /// is rounding; beside a smaller one it could stall the iteration.
  static constexpr Real kNegligible = (sizeof(Real) == 4 ? 0x1p-51 : 0x1p-484) / kRoundoff;
  /// A diagonal entry this far below the shift would swallow it.
  static constexpr Real kSwallowing = sizeof(Real) == 4 ? 0x1p-12 : 0x1p-26;

 public:
  HWY_INLINE explicit Bidiagonal(int n) : n_(n), d_(n), e_(n) { clear(); }

  HWY_INLINE void clear() const {
    for (int i = 0; i < n_; ++i) d_[i] = e_[i] = all(0);
  }
  [[nodiscard]] HWY_INLINE Vec<Real>& diagonal(int i, int strand = 0) const {
    return d_[i].strand[strand];
  }
  /// It joins entries i and i + 1 of the diagonal.
  [[nodiscard]] HWY_INLINE Vec<Real>& above(int i, int strand = 0) const {
    return e_[i].strand[strand];
  }

  /// Leaves the singular values on the diagonal, with any signs, and returns the lanes that
  /// converged. The rotations of rows go to `left`, and those of columns to `right`.
  template <class Vectors>
  HWY_NOINLINE Lanes diagonalise(Vectors&& left, Vectors&& right) const {
    Reals* const d = d_.data();
    Reals* const e = e_.data();
    const auto negligible = [d, e](int i) LANEWISE_LAMBDA {
      return magnitude(e[i]) <
             add_product(all(kNegligible), magnitude(d[i]) + magnitude(d[i + 1]), all(kRoundoff));
    };
    int length = n_ - 1;
    for (int sweeps = 0;; ++sweeps) {
      const Bottom<Reals> bottom = deflate(d, e, length, negligible);
      if (length == 0 || sweeps == kMostSweepsPerValue * n_) {
        left.finish();
        right.finish();
        return bottom.end < all(1);
      }
      if (length > cutoffs::kLanes) poll();
      const Reals offset = wilkinson_offset(bottom);

      Reals top = all(0), first = d[0], least = magnitude(first), row = all(0);
      for (int i = 0; i < length; ++i) {
        const Lanes within = row < bottom.end;
        const Lanes splits = within & negligible(i);
        row = row + all(1);
        e[i] = zero_if(splits, e[i]);
        top = select(splits, row, top);
        first = select(splits, d[i + 1], first);
        least =
            select(within, smaller(select(splits, magnitude(d[i + 1]), least), magnitude(d[i + 1])),
                   least);
      }
      // A tiny diagonal entry would swallow the shift. Without one, a sweep drives it to the
      // bottom.
      const Lanes shifts = magnitude(bottom.c) * all(kSwallowing) < least;
      const Reals shifted = add_product(offset, first - bottom.c, first + bottom.c) / first;
      sweep(select(shifts, shifted, first), top, length, left, right);
    }
  }

 private:
  HWY_INLINE static Reals all(Real value) { return Reals::all(value); }

  /// Takes (f, g) to (r, 0).
  struct Givens {
    Reals c, s, r;

    HWY_INLINE static Givens of(const Reals& f, const Reals& g) {
      const Reals square = add_product(g * g, f, f);
      const Reals over_r = with_sign(inverse_root(square), f);
      const Lanes turns = (all(kNegligibleSquare<Real>) < square) & !(g == all(0));
      // Where g² is lost beside f², c and r are exact. A value that has all but converged would
      // otherwise meet the same rounding error in every sweep.
      const Lanes grows = turns & (f * f < square);
      return {select(grows, f * over_r, all(1)), zero_unless(turns, g * over_r),
              select(grows, square * over_r, f)};
    }
  };

  /// c² less the nearer squared value of [a b; 0 c], which is the shift. As a difference it keeps
  /// the digits that tell a cluster's values apart.
  HWY_INLINE static Reals wilkinson_offset(const Bottom<Reals>& bottom) {
    const auto& [end, a, b, c] = bottom;
    const Reals link = b * c;
    Reals half_gap = all(0.5) * add_product((a - c) * (a + c), b, b), lifted = link;
    // The radius takes fourth powers. Those of kNegligible underflow in float64, but not in
    // float32.
    if constexpr (sizeof(Real) == 8) {
      const Lanes tiny = magnitude(half_gap) + magnitude(link) < all(0x1p-400);
      const Reals lift = select(tiny, all(0x1p600), all(1));
      half_gap = half_gap * lift;
      lifted = link * lift;
    }
    const Reals radius = quick_root(add_product(lifted * lifted, half_gap, half_gap));
    return link * lifted / (half_gap + with_sign(radius, half_gap));
  }

  /// The first rotation, in row `top`, is that of (start, e).
  template <class Vectors>
  HWY_INLINE void sweep(const Reals& start, const Reals& top, int length, Vectors& left,
                        Vectors& right) const {
    Reals* const d = d_.data();
    Reals* const e = e_.data();
    Reals f = all(0), bulge = f, row = f;
    Reals diagonal = d[0], beside = e[0];
    for (int i = 0; i < length; ++i, row = row + all(1)) {
      const Lanes starts = row == top;
      const Givens columns = Givens::of(select(starts, start, f), select(starts, beside, bulge));
      if (i > 0) e[i - 1] = zero_if(starts, columns.r);
      const Reals upper = sub_product(columns.c * beside, columns.s, diagonal);
      const Reals lower = columns.c * d[i + 1];
      const Givens rows =
          Givens::of(add_product(columns.s * beside, columns.c, diagonal), columns.s * d[i + 1]);
      d[i] = rows.r;
      f = add_product(rows.s * lower, rows.c, upper);
      diagonal = sub_product(rows.c * lower, rows.s, upper);
      bulge = rows.s * e[i + 1];
      beside = rows.c * e[i + 1];
      right.rotate(i, columns.c, columns.s);
      left.rotate(i, rows.c, rows.s);
    }
    e[length - 1] = f;
    d[length] = diagonal;
    right.end_sweep(length);
    left.end_sweep(length);
  }

  int n_;
  Scratch<Reals> d_, e_;
};

}  // namespace lanewise::cpu::LANEWISE_TARGET
HWY_AFTER_NAMESPACE();
