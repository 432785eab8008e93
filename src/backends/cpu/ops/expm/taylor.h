// The exponential by scaling, Taylor's polynomial and squaring. It takes nothing but products.
//
// The scale comes from the norms of powers of a, which for a matrix far from normal are far below
// the powers of its norm. Each 1 is kept apart from its diagonal entry for as long as that is near
// it, so that the squarings that a fast rate needs do not drown a slow one.
#pragma once

#include <bit>

#include "backends/cpu/simd/loops.h"
#include "backends/taylor.h"
#include "small/scaling.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::cpu::LANEWISE_TARGET {

inline constexpr int kExponentialSlots = 5;

/// `Matrices` has those slots of n x n and one more of two rows, with a matrix in each lane or one
/// spread over them. Either way, what is known of a matrix is a vector with its own lanes alike.
template <class T, class Matrices>
class Exponential {
  using Real = RealOf<T>;
  using Limits = std::numeric_limits<Real>;
  using Polynomial = Taylor<Real>;

  /// The powers, and then the sums p in their place, are in the slots from 0.
  static constexpr int kRows = kExponentialSlots;
  static constexpr int kTop = Polynomial::kPowers - 1;
  static constexpr int kTopExponent = kTop == 2 ? 3 : 6;

 public:
  HWY_INLINE explicit Exponential(Matrices& m) : m_(m), diagonal_(m.order()) {}

  /// Of slot 0, in its place.
  HWY_INLINE void compute() const {
    const Mask<T> is_upper = is_triangular(false);
    const Mask<T> is_lower = is_triangular(true);
    const Mask<T> triangular = hn::Or(is_upper, is_lower);
    for (int i = 0; any<T>(triangular) && i < n(); ++i) diagonal_[i] = m_.get(0, i, i);

    Scaling<Real> tamed{reals<T>(1), is_zero(splat(T{0}))};
    Vec<T> norm;
    for (bool is_first = true;; is_first = false) {
      norm = take_powers();
      if (HWY_LIKELY(hn::AllTrue(Tag<T>(), hn::IsFinite(norm))) || !is_first) break;
      tamed = tame(hn::IsFinite(norm));
    }
    const Vec<T> step = choose_step(norm);
    approximate(step);
    square(hn::IfThenElse(hn::And(is_upper, is_lower), reals<T>(1), hn::Mul(tamed.factor, step)),
           triangular);
    if (HWY_LIKELY(hn::AllTrue(Tag<T>(), tamed.finite))) return;
    update(0, [&](Pack<T> x, int, int)
                  LANEWISE_LAMBDA { return select(tamed.finite, x, splat(not_a_number<T>())); });
  }

 private:
  [[nodiscard]] HWY_INLINE auto n() const { return m_.order(); }

  template <class Visit>
  HWY_INLINE void for_each(Visit visit) const {
    repeat(n(), [&](int i) LANEWISE_LAMBDA {
      repeat(m_.width(), [&](int j) LANEWISE_LAMBDA { visit(i, j); });
    });
  }

  template <class Change>
  HWY_INLINE void update(int slot, Change change) const {
    const auto x = m_[slot];
    for_each([&](int i, int j) LANEWISE_LAMBDA { x.store(i, j, change(x.load(i, j), i, j)); });
  }

  [[nodiscard]] HWY_INLINE Mask<T> is_triangular(bool lower) const {
    Mask<T> zeros = is_zero(splat(T{0}));
    for (int i = 1; i < n() && any<T>(zeros); ++i) {
      for (int j = 0; j < i; ++j)
        zeros = hn::And(zeros, is_zero(lower ? m_.get(0, j, i) : m_.get(0, i, j)));
    }
    return zeros;
  }

  /// Scales the lanes that are not `mild` to a norm whose powers are finite, or else to zero.
  [[nodiscard]] HWY_INLINE Scaling<Real> tame(Mask<T> mild) const {
    constexpr Real kTame = sizeof(Real) == 4 ? 0x1p39 : 0x1p166;
    Largest<T> largest;
    for_each([&](int i, int j) LANEWISE_LAMBDA { largest.see(m_[0].load(i, j)); });
    if (Matrices::kCount == 1) largest.share();
    const Mask<T> finite = hn::IsFinite(largest.value());
    const Vec<T> factor = scaling_for(largest.value(), kTame / std::bit_ceil(unsigned(n())));
    const Scaling<Real> scaling{hn::IfThenElse(hn::AndNot(mild, finite), factor, reals<T>(1)),
                                finite};
    update(0, [&](Pack<T> x, int, int) LANEWISE_LAMBDA { return scaling.apply(x); });
    return scaling;
  }

  /// Sets row `to` to weight(i) times the moduli of the top power, and returns the largest sum.
  template <class Weight>
  [[nodiscard]] HWY_INLINE Vec<T> sum_columns(int to, Weight weight) const {
    const auto x = m_[kTop];
    Largest<T> largest;
    for_blocks<6>(m_.width(), [&](int first, auto width) LANEWISE_LAMBDA {
      Vec<T> sums[width];
      set_zero(sums);
      repeat(n(), [&](int i) LANEWISE_LAMBDA {
        const Vec<T> of_row = weight(i);
        repeat(width, [&](int j) LANEWISE_LAMBDA {
          sums[j] = hn::MulAdd(of_row, abs1(x.load(i, first + j)), sums[j]);
        });
      });
      repeat(width, [&](int j) LANEWISE_LAMBDA {
        largest.see(sums[j]);
        m_[kRows].store(to, first + j, from_real<T>(sums[j]));
      });
    });
    if (Matrices::kCount == 1) largest.share();
    return largest.value();
  }

  /// Products come out negated, so these are a, -a², a³ and -a⁶. Returns the 1-norm of the last.
  [[nodiscard]] HWY_INLINE Vec<T> take_powers() const {
    m_.subtract(1, 0, 0, true);
    m_.subtract(2, 0, 1, true);
    if (kTop == 3) m_.subtract(3, 2, 2, true);
    return sum_columns(0, [](int) LANEWISE_LAMBDA { return reals<T>(1); });
  }

  /// The power of two to multiply a by.
  [[nodiscard]] HWY_INLINE Vec<T> choose_step(Vec<T> norm) const {
    constexpr int kFactors = Polynomial::kDegree / kTopExponent;
    Vec<T> growth[kFactors];  // whose product bounds that norm
    const auto is_large = [&]() LANEWISE_LAMBDA {
      Vec<T> bound = reals<T>(1);
      repeat(Fixed<kFactors>(), [&](int k) LANEWISE_LAMBDA { bound = hn::Mul(bound, growth[k]); });
      return hn::Gt(bound, reals<T>(kTaylorLimit<Real>));
    };
    repeat(Fixed<kFactors>(), [&](int k) LANEWISE_LAMBDA { growth[k] = norm; });
    Vec<T> step = reals<T>(1);
    if (!any<T>(is_large())) return step;

    // No weight may underflow, or the bound would forget its row.
    const Vec<T> least = reals<T>(Limits::min());
    for (int k = 1; k < kFactors; ++k) {
      const Vec<T> unit = hn::Div(reals<T>(1), hn::Max(growth[k - 1], least));
      growth[k] = hn::Min(norm, sum_columns(k % 2, [&](int i) LANEWISE_LAMBDA {
                            return hn::MulAdd(m_.get(kRows, 1 - k % 2, i).re, unit, least);
                          }));
    }
    for (Mask<T> large = is_large(); any<T>(large); large = is_large()) {
      step = hn::IfThenElse(large, hn::Mul(step, reals<T>(0.5)), step);
      const Vec<T> shrink =
          hn::IfThenElse(large, reals<T>(Real{1} / (1 << kTopExponent)), reals<T>(1));
      repeat(Fixed<kFactors>(),
             [&](int k) LANEWISE_LAMBDA { growth[k] = hn::Mul(growth[k], shrink); });
    }
    return step;
  }

  /// Leaves exp(step a) - 1 in slot 0.
  HWY_INLINE void approximate(Vec<T> step) const {
    const Vec<T> twice = hn::Mul(step, step);
    const Vec<T> thrice = hn::Mul(twice, step);
    const decltype(m_[0]) slots[] = {m_[0], m_[1], m_[2], m_[3], m_[4]};
    for_each([&](int i, int j) LANEWISE_LAMBDA {
      Pack<T> powers[] = {scale(slots[0].load(i, j), step), scale(slots[1].load(i, j), twice),
                          scale(slots[2].load(i, j), thrice), splat(T{0})};
      if (kTop == 3) powers[3] = scale(scale(slots[3].load(i, j), thrice), thrice);
      repeat(Fixed<kExponentialSlots>(), [&](int slot) LANEWISE_LAMBDA {
        Pack<T> sum = splat(T{0});
        repeat(Fixed<kTop + 1>(), [&](int back) LANEWISE_LAMBDA {
          const int k = kTop - back;
          const bool is_negated = (k % 2 == 1) != (slot % 2 == 1);  // as p₁ and p₃ are to be
          const auto weight =
              static_cast<Real>(Polynomial::kWeights[slot][k] * (is_negated ? -1 : 1));
          if (weight != 0) sum = add_scaled(sum, powers[k], reals<T>(weight));
        });
        slots[slot].store(i, j, sum);
      });
    });
    m_.subtract(2, 3, 4, false);
    update(1, [&](Pack<T> x, int i, int j)
                  LANEWISE_LAMBDA { return sub_scaled(x, slots[2].load(i, j), reals<T>(1)); });
    repeat(n(), [&](int i) LANEWISE_LAMBDA {
      m_.set(1, i, i, add(m_.get(1, i, i), splat(T(-Polynomial::kShift))));
    });
    m_.subtract(0, 1, 2, false);
  }

  /// Moves the ones that are kept apart, in row 0, to the diagonal where chosen(entry) holds.
  template <class Chosen>
  HWY_INLINE void join_ones(Chosen chosen) const {
    repeat(n(), [&](int i) LANEWISE_LAMBDA {
      const Pack<T> entry = m_.get(0, i, i);
      const Pack<T> one = m_.get(kRows, 0, i);
      const Mask<T> lanes = chosen(entry);
      m_.set(0, i, i, select(lanes, add(entry, one), entry));
      m_.set(kRows, 0, i, select(lanes, splat(T{0}), one));
    });
  }

  /// A triangular matrix has a diagonal that is known at every stage, to the last digit.
  HWY_NOINLINE void set_diagonal(Mask<T> lanes, Vec<T> fraction) const {
    const Spilled<Tag<T>> fractions(hn::IfThenElseZero(lanes, fraction));
    for (int i = 0; i < n(); ++i) {
      Pack<T> entry = m_.get(0, i, i);
      for (int lane = 0; lane < Matrices::kCount; ++lane) {
        if (fractions[lane] != 0)
          set_lane(entry, lane, std::exp(get_lane(diagonal_[i], lane) * fractions[lane]));
      }
      m_.set(0, i, i, entry);
      m_.set(kRows, 0, i, select(lanes, splat(T{0}), m_.get(kRows, 0, i)));
    }
  }

  /// From the exponential of this `fraction` of a. With the ones o, (x + o)² = x² + o x + x o + o.
  HWY_INLINE void square(Vec<T> fraction, Mask<T> triangular) const {
    const auto ones = m_[kRows];
    repeat(m_.width(), [&](int j) LANEWISE_LAMBDA { ones.store(0, j, splat(T{1})); });
    for (Mask<T> changed = triangular;;) {
      if (HWY_UNLIKELY(any<T>(changed))) set_diagonal(changed, fraction);
      const Mask<T> more = hn::Lt(fraction, reals<T>(1));
      if (!any<T>(more)) break;
      join_ones([&](Pack<T> entry)
                    LANEWISE_LAMBDA { return hn::And(more, hn::Gt(abs1(entry), reals<T>(0.5))); });
      m_.subtract(1, 0, 0, true);
      const auto x = m_[0], negated = m_[1];
      repeat(n(), [&](int i) LANEWISE_LAMBDA {
        const Vec<T> of_row = m_.get(kRows, 0, i).re;
        repeat(m_.width(), [&](int j) LANEWISE_LAMBDA {
          const Pack<T> entry = x.load(i, j);
          const Pack<T> cross = add_scaled(splat(T{0}), entry, hn::Add(of_row, ones.load(0, j).re));
          x.store(i, j, select(more, sub_scaled(cross, negated.load(i, j), reals<T>(1)), entry));
        });
      });
      fraction = hn::IfThenElse(more, hn::Add(fraction, fraction), fraction);
      changed = hn::And(more, triangular);
    }
    join_ones([](Pack<T>) LANEWISE_LAMBDA { return is_zero(splat(T{0})); });
  }

  Matrices& m_;
  Scratch<Pack<T>> diagonal_;
};

}  // namespace lanewise::cpu::LANEWISE_TARGET
HWY_AFTER_NAMESPACE();
