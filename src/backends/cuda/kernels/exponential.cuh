// The exponential by scaling, Taylor's polynomial and squaring, as on the CPU: products, and steps
// that take each entry or each row on its own. A runner does them with a thread or a team, or with
// a launch for each. The workspace is column-major, so it holds the transpose.
#pragma once

#include "backends/cuda/device/matrix.cuh"
#include "backends/number.h"
#include "backends/taylor.h"

namespace lanewise::gpu {

/// e to the power z, whose phase keeps its digits however many turns it makes.
template <class T>
__device__ T exponential_of(T z) {
  const Real<T> size = std::exp(real_part(z));
  if constexpr (kIsComplex<T>) {
    if (z.im == 0) return {size, z.im};
    // `sincos` would keep an array in local memory.
    constexpr Two<double> kOverPi{0x1.45f306dc9c883p-2, -0x1.6b01ec5417056p-56};
    const double angle = z.im;
    const double half_turns = angle * kOverPi.first;
    Complex<double> rough{}, rest{};
    sincospi(half_turns, &rough.im, &rough.re);
    sincospi(std::fma(angle, kOverPi.second, std::fma(angle, kOverPi.first, -half_turns)), &rest.im,
             &rest.re);
    const Complex<double> phase = rough * rest;
    return T{static_cast<Real<T>>(phase.re), static_cast<Real<T>>(phase.im)} * size;
  } else {
    return size;
  }
}

enum class ExpStep : std::uint8_t {
  survey,
  sum_row,
  choose,
  tame,
  weigh,
  shift,
  ones,
  square,
  spoil
};

/// In a generated kernel, `Size` is a type that converts to a constant.
template <class T, class Size = int>
struct Exponential {
  using R = Real<T>;
  using Polynomial = Taylor<R>;

  static constexpr int kSlots = 5;
  static constexpr int kTop = Polynomial::kPowers - 1;
  static constexpr int kTopExponent = kTop == 2 ? 3 : 6;
  static constexpr int kFactors = Polynomial::kDegree / kTopExponent;
  /// What a matrix asks for in place of a count of squarings, if its powers overflowed.
  static constexpr int kAgain = 1 << 20;
  enum Fact : std::uint8_t { kSquarings, kHalvings, kTaming, kShape, kFacts };
  enum Shape : std::uint8_t { kBelow = 1, kAbove = 2 };

  Size n;
  std::array<Region<T>, kSlots> slots;  ///< the powers, and then the sums p in their place
  Region<T> diagonal;
  Region<R> largest, sums, ones;
  Region<int> shapes, facts;

  template <class Arrays>
  constexpr Exponential(Size order, Arrays& workspace)
      : n(order),
        slots(),
        diagonal(workspace.template add<T>(n)),
        largest(workspace.template add<R>(n)),
        sums(workspace.template add<R>(n, kFactors)),
        ones(largest),  // which is done with by then
        shapes(workspace.template add<int>(n)),
        facts(workspace.template add<int>(kFacts)) {
    for (Region<T>& slot : slots) slot = workspace.template add<T>(n, n);
  }

  /// Of slot 0, in its place. `run.most()` is the most squarings that any matrix in step asks for.
#ifdef __NVCC__
#pragma nv_exec_check_disable
#endif
  template <class Runner>
  __host__ __device__ __forceinline__ void compute(Runner& run) const {
    run.each(ExpStep::survey, 0, n, 1);
    int squarings = kAgain;
    for (int pass = 0; squarings == kAgain; ++pass) {
      if (pass > 0) run.each(ExpStep::tame, 0, n, n);
      LANEWISE_UNROLL_IN_THREAD
      for (int k = 1; k <= kTop; ++k) run.multiply(k, k == 3 ? 2 : 0, k - 1, false);
      LANEWISE_UNROLL_IN_THREAD
      for (int k = 0; k < kFactors; ++k) run.each(ExpStep::sum_row, k, n, 1);
      run.each(ExpStep::choose, pass, 1, 1);
      squarings = run.most();
    }
    run.each(ExpStep::weigh, 0, n, n);
    run.multiply(2, 3, 4, true);
    run.each(ExpStep::shift, 0, n, n);
    run.multiply(0, 1, 2, true);
    for (int done = 0;; ++done) {
      run.each(ExpStep::ones, done, n, 1);
      if (done == squarings) break;
      run.multiply(1, 0, 0, false);
      run.each(ExpStep::square, done, n, n);
    }
  }

  template <class AnySlot>
  __device__ __forceinline__ void perform(ExpStep step, int turn, const AnySlot& at, int i,
                                          int j) const {
    T& entry = at[slots[0]](i, j);
    const Matrix<int> known = at[facts];
    switch (step) {
      case ExpStep::survey: return survey(at, i);
      case ExpStep::sum_row: return sum_row(at, turn, i);
      case ExpStep::choose: return choose(at, turn);
      case ExpStep::tame:
        entry = at.note(kInfo) == 0 ? times_power_of_two(entry, -known(kTaming)) : T{};
        return;
      case ExpStep::weigh: return weigh(at, i, j);
      case ExpStep::shift: {
        T& sum = at[slots[1]](i, j);
        sum = sum + at[slots[2]](i, j) + from_parts<T>(i == j ? R(Polynomial::kShift) : 0);
        return;
      }
      case ExpStep::ones: return place_one(at, turn, i);
      case ExpStep::square:  // with the ones o, (x + o)² = x² + o x + x o + o
        if (turn >= known(kSquarings)) return;
        entry = plus_scaled(at[slots[1]](i, j), entry, at[ones](i) + at[ones](j));
        return;
      case ExpStep::spoil:
        if (at.note(kInfo) != 0) entry = not_a_number<T>();
    }
  }

 private:
  template <class AnySlot>
  __device__ void survey(const AnySlot& at, int i) const {
    const Matrix<T> a = at[slots[0]];
    Largest<T> seen;
    int shape = 0;
    for (int j = 0; j < n; ++j) {
      seen.see(a(i, j));
      if (j != i && !is_zero(a(i, j))) shape |= j < i ? kBelow : kAbove;
    }
    at[diagonal](i) = a(i, i);
    at[largest](i) = seen.value();
    at[shapes](i) = shape;
  }

  template <class AnySlot>
  [[nodiscard]] __device__ Largest<R> largest_sum(const AnySlot& at, int k) const {
    Largest<R> seen;
    for (int i = 0; i < n; ++i) seen.see(at[sums](i, k));
    return seen;
  }

  /// A step of the power method on the moduli of the top power, whose growth bounds its powers.
  template <class AnySlot>
  __device__ void sum_row(const AnySlot& at, int k, int i) const {
    constexpr R kLeast = std::numeric_limits<R>::min();  // or the bound would forget a row
    const R unit = k == 0 ? 0 : 1 / std::fmax(largest_sum(at, k - 1).value(), kLeast);
    const Matrix<T> top = at[slots[kTop]];
    R total = 0;
    for (int j = 0; j < n; ++j) {
      const R weight = k == 0 ? 1 : std::fma(at[sums](j, k - 1), unit, kLeast);
      total = std::fma(weight, sum_of_parts(top(i, j)), total);
    }
    at[sums](i, k) = total;
  }

  template <class AnySlot>
  __device__ void choose(const AnySlot& at, int pass) const {
    constexpr int kTameExponent = sizeof(R) == 4 ? 39 : 166;
    const Matrix<int> known = at[facts];
    const R norm = largest_sum(at, 0).value();
    if (pass == 0) {
      Largest<R> seen;
      int shape = 0;
      for (int i = 0; i < n; ++i) {
        seen.see(at[largest](i));
        shape |= at[shapes](i);
      }
      const int room = kTameExponent - 2 - std::ilogb(static_cast<R>(int{n}));
      known(kShape) = shape;
      known(kTaming) = is_finite(norm) ? 0 : std::max(0, seen.exponent() - room);
      at.note(kInfo) = is_finite(seen.value()) ? 0 : 1;
      known(kSquarings) = kAgain;
      if (!is_finite(norm) || at.note(kInfo) != 0) return;
    }
    std::array<R, kFactors> growth;
#pragma unroll
    for (int k = 0; k < kFactors; ++k) growth[k] = std::fmin(norm, largest_sum(at, k).value());
    int halvings = 0;
    for (;; ++halvings) {
      R bound = 1;
#pragma unroll
      for (R& factor : growth) {
        bound *= factor;
        factor /= 1 << kTopExponent;
      }
      if (!(bound > kTaylorLimit<R>) || !is_finite(norm)) break;
    }
    known(kHalvings) = halvings;
    known(kSquarings) = known(kShape) == 0 ? 0 : known(kTaming) + halvings;
  }

  template <class AnySlot>
  __device__ void weigh(const AnySlot& at, int i, int j) const {
    constexpr auto kWeights = Polynomial::kWeights;
    const R step = PowerOfTwo<R>(-at[facts](kHalvings)).times(R{1});
    const R thrice = step * step * step;
    std::array<T, Polynomial::kPowers> powers{
        at[slots[0]](i, j) * step, at[slots[1]](i, j) * (step * step), at[slots[2]](i, j) * thrice};
    if constexpr (kTop == 3) powers[3] = at[slots[3]](i, j) * thrice * thrice;
#pragma unroll
    for (int slot = 0; slot < kSlots; ++slot) {
      T total{};
#pragma unroll
      for (int k = kTop; k >= 0; --k) {
        total = plus_scaled(total, powers[k], static_cast<R>(kWeights[slot][k]));
      }
      at[slots[slot]](i, j) = total;
    }
  }

  /// Each 1 is kept apart from its diagonal entry for as long as that is near it. A triangular
  /// matrix has a diagonal that is known at every stage, to the last digit.
  template <class AnySlot>
  __device__ void place_one(const AnySlot& at, int done, int i) const {
    const int left = at[facts](kSquarings) - done;
    if (left < 0) return;
    T& entry = at[slots[0]](i, i);
    R one = done == 0 ? 1 : at[ones](i);
    if (at[facts](kShape) != (kBelow | kAbove)) {
      entry = exponential_of(times_power_of_two(at[diagonal](i), -left));
      one = 0;
    }
    if (left == 0 || sum_of_parts(entry) > R{0.5}) {
      entry = entry + from_parts<T>(one);
      one = 0;
    }
    at[ones](i) = one;
  }
};

}  // namespace lanewise::gpu
