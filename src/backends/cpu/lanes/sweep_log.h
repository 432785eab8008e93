// Applies the sweeps of a QR iteration to the rows of a tile. Each real rotation of two
// neighbouring rows takes (x, y) to (c x + s y, c y - s x).
#pragma once

#include <span>

#include "backends/cpu/lanes/tile.h"
#include "backends/cpu/simd/braid.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::cpu::LANEWISE_TARGET {

/// A rotation without its factor c: (x, y) becomes (x + up y, y - down x).
template <class Real>
struct Shear {
  Vec<Real> up, down;
};

/// Two sweeps down the rows 0 to `length` of kCols columns, the second a row behind the first, so
/// that an entry is loaded and stored once for both. Their shears alternate in `shears`.
template <int kCols, class T>
HWY_INLINE void shear_twice(Tile<T> z, int length, const Shear<RealOf<T>>* shears) {
  constexpr Fixed<kCols> kEach;
  // Moves a sweep on by a row: it takes in y, keeps it for the next step, and gives up x.
  const auto pass = [](Pack<T>& x, Pack<T> y, Vec<T> up, Vec<T> down) LANEWISE_LAMBDA {
    const Pack<T> done = add_scaled(x, y, up);
    x = sub_scaled(y, x, down);
    return done;
  };
  Pack<T> first[kCols], second[kCols];
  repeat(kEach, [&](int j) LANEWISE_LAMBDA {
    first[j] = z(0, j);
    second[j] = pass(first[j], z(1, j), shears->up, shears->down);
  });
  for (++shears; --length > 0; shears += 2, z = z.from(1, 0)) {
    const Vec<T> up[] = {shears[1].up, shears[0].up};
    const Vec<T> down[] = {shears[1].down, shears[0].down};
    repeat(kEach, [&](int j) LANEWISE_LAMBDA {
      z(0, j) = pass(second[j], pass(first[j], z(2, j), up[0], down[0]), up[1], down[1]);
    });
  }
  repeat(kEach, [&](int j) LANEWISE_LAMBDA {
    z(0, j) = pass(second[j], first[j], shears->up, shears->down);
    z(1, j) = second[j];
  });
}

/// Applies pairs of sweeps of these lengths, and then scales the rows. A strip of columns stays in
/// L1 for all of that.
template <class T>
HWY_NOINLINE void shear_rows(Tile<T> z, int cols, const Shear<RealOf<T>>* shears,
                             std::span<const int> lengths,
                             std::span<const Pack<RealOf<T>>> scales) {
  constexpr int kStrip = kRegisters / (kIsComplex<T> ? 8 : 4);
  for_blocks<kStrip>(0, cols, [&](int first, auto width) LANEWISE_LAMBDA {
    const Tile<T> strip = z.from(0, first);
    const Shear<RealOf<T>>* next = shears;
    for (const int length : lengths) {
      shear_twice<width>(strip, length, next);
      next += 2 * length;
    }
    for (Index i = 0; i < std::ssize(scales); ++i) {
      const Vec<T> factor = scales[i].re;
      repeat(width, [&](int j) LANEWISE_LAMBDA { strip(i, j) = scale(strip(i, j), factor); });
    }
  });
}

/// Collects sweeps of rotations of neighbouring rows, for one tile per strand, and applies several
/// at a time. These are fast Givens rotations, at half the arithmetic: each row is owed a factor,
/// the product of its cosines so far. That is as accurate for any c, while the factors stay normal.
template <class T, int kStrands>
class SweepLog {
  using Real = RealOf<T>;
  using Reals = Braid<Real, kStrands>;
  using Limits = std::numeric_limits<Real>;

  static constexpr int kSweeps = 16;  // between settlements
  /// A smaller cosine is raised to this, which is below rounding. A sweep gives each row two.
  static constexpr Real kLeastCosine = Limits::epsilon() / 8;
  /// The factors are kept in this unit, and paid before a product of two could underflow.
  static constexpr Real kUnit = 0x1p30;
  static constexpr Real kLeastOwed = (sizeof(Real) == 4 ? 0x1p-61 : 0x1p-509) / kLeastCosine;

 public:
  /// For the first `count` strands, with tiles of n rows.
  HWY_INLINE SweepLog(const Tile<T>* tiles, int count, int n, int cols)
      : tiles_(tiles),
        count_(count),
        n_(n),
        cols_(cols),
        shears_(kStrands * kSweeps * n),
        owed_(n),
        least_(all(kUnit)) {
    for (int i = 0; i < n; ++i) owed_[i] = all(kUnit);
  }

  /// The rotation of rows i and i + 1. Each sweep starts from 0.
  HWY_INLINE void rotate(int i, Reals c, const Reals& s) {
    c = select(magnitude(c) < all(kLeastCosine), all(kLeastCosine), c);
    const Reals x = owed_[i];
    const Reals y = owed_[i + 1];
    const Reals new_x = c * x;
    const Reals shared = s / (new_x * y);  // one division serves s y / (c x) and s x / (c y)
    owed_[i] = new_x;
    owed_[i + 1] = c * y;
    least_ = smaller(least_, magnitude(new_x));
    log(i, shared * y * y, shared * x * x);
  }

  /// Sweeps never grow longer. When a lane settles depends on that lane alone, and so do its bits.
  HWY_INLINE void end_sweep(int length) {
    if (next_ % 2 == 0) {
      lengths_[pairs_++] = length;
      ++next_;
    } else {
      end_pair(length);
    }
    owing_ = std::max(owing_, length + 1);
    if (++sweeps_ % kSweeps == 0) return finish();
    const auto urgent = smaller(least_, magnitude(owed_[length])) < all(kLeastOwed);
    if (HWY_UNLIKELY(any(urgent))) settle(urgent);
  }

  /// Brings the tiles up to date.
  HWY_INLINE void finish() {
    settle(all(0) < all(1));
    owing_ = 0;
  }

 private:
  HWY_INLINE static Reals all(Real value) { return Reals::all(value); }
  [[nodiscard]] HWY_INLINE Shear<Real>* shears_of(int strand) const {
    return &shears_[strand * kSweeps * n_];
  }

  HWY_INLINE void log(int i, Reals up, Reals down) {
    Shear<Real>* const place = &shears_[next_ + 2 * i];
    const Index apart = kSweeps * n_;
    repeat(Fixed<kStrands>(), [&](int k) LANEWISE_LAMBDA {
      place[k * apart].up = up.strand[k];
      place[k * apart].down = down.strand[k];
    });
  }

  /// Pads the second sweep of a pair to the length of the first.
  HWY_INLINE void end_pair(int length) {
    for (; length < lengths_[pairs_ - 1]; ++length) log(length, all(0), all(0));
    next_ += 2 * length - 1;
  }

  /// Applies what is logged, and pays the chosen lanes' factors.
  HWY_NOINLINE void settle(typename Reals::Lanes chosen) {
    if (next_ % 2 == 1) end_pair(0);
    const Scratch<Pack<Real>> paid(owing_);
    for (int k = 0; k < count_; ++k) {
      for (int i = 0; i < owing_; ++i) {
        const Vec<T> owed = hn::Mul(owed_[i].strand[k], reals<T>(1 / kUnit));
        paid[i] = {hn::IfThenElse(chosen.strand[k], owed, reals<T>(1))};
      }
      shear_rows(tiles_[k], cols_, shears_of(k), std::span(lengths_, pairs_),
                 std::span<const Pack<Real>>(paid.data(), owing_));
    }
    for (int i = 0; i < owing_; ++i) owed_[i] = select(chosen, all(kUnit), owed_[i]);
    least_ = select(chosen, all(kUnit), least_);
    pairs_ = next_ = 0;
  }

  const Tile<T>* tiles_;
  int count_, n_, cols_;
  int sweeps_ = 0, pairs_ = 0;
  int next_ = 0;   // where this sweep's shears start: odd for the second of a pair
  int owing_ = 0;  // the rows from here on are owed nothing
  int lengths_[kSweeps / 2] = {};
  Scratch<Shear<Real>> shears_;
  Scratch<Reals> owed_;
  Reals least_;
};

/// Stands in for a `SweepLog` where no vectors are wanted.
struct NoVectors {
  HWY_INLINE void rotate(int /*i*/, const auto& /*c*/, const auto& /*s*/) {}
  HWY_INLINE void end_sweep(int /*length*/) {}
  HWY_INLINE void finish() {}
};

}  // namespace lanewise::cpu::LANEWISE_TARGET
HWY_AFTER_NAMESPACE();
