// The eigenproblem of diag(poles) + rho z zᵀ, with an eigenvalue in each lane.
//
// The eigenvalues are the roots of f(x) = 1 + sum of weights[j] / (poles[j] - x), where the weights
// are rho z². One lies after each pole. It is kept as an offset from the nearer pole, its origin,
// so that its distance from every pole has a small relative error.
#pragma once

#include "backends/cpu/blocked/tridiagonal.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::cpu::LANEWISE_TARGET {

/// The problem must be of norm near 1 and deflated: neither a gap nor rho z is below about eps.
template <class Real>
class Secular {
  using V = Vec<Real>;
  static constexpr Index kWidth = kLanes<Real>;
  static constexpr Real kEps = std::numeric_limits<Real>::epsilon();

 public:
  explicit Secular(Index capacity)
      : poles_(capacity + 1),
        z_(capacity),
        weights_(capacity),
        gaps_(capacity),
        origins_(capacity),
        offsets_(capacity) {}

  void clear() { size_ = 0; }
  /// In ascending order.
  void add_pole(Real pole, Real z) {
    poles_[size_] = pole;
    z_[size_++] = z;
  }
  [[nodiscard]] Index size() const { return size_; }
  [[nodiscard]] Real root(Index i) const { return origins_[i] + offsets_[i]; }

  /// False if there is no convergence.
  HWY_NOINLINE bool solve(Real rho) const {
    if (size_ == 0) return true;
    Real total = 0;
    for (Index j = 0; j < size_; ++j) {
      weights_[j] = rho * z_[j] * z_[j];
      gaps_[j] = poles_[j + 1] - poles_[j];
      total += weights_[j];
    }
    // The last root is within `total` of its pole, and gets a weightless one well beyond. Spare
    // lanes repeat it.
    gaps_.store(size_ - 1, reals<Real>(4 * total));
    poles_.store(size_, reals<Real>(poles_[size_ - 1]));
    for (Index i = 0; i < size_; i += kWidth) {
      if (!find_roots(i)) return false;
    }
    for (Index j = 0; j < size_; j += kWidth) fit_z(j);
    return true;
  }

  /// Puts entry j of eigenvector i at (rows[j], i), and zeros in the spare lanes.
  HWY_NOINLINE void store_vectors(Rows<Real> u, const Index* rows) const {
    for (Index i = 0; i < vectors_for<Real>(size_); ++i) {
      const V origin = origins_.load(i * kWidth);
      const V offset = offsets_.load(i * kWidth);
      V squares = reals<Real>(0);
      for (Index j = 0; j < size_; ++j) {
        const V entry = reals<Real>(z_[j]) / (reals<Real>(poles_[j]) - origin - offset);
        squares = hn::MulAdd(entry, entry, squares);
        u.store(rows[j], i, {entry});
      }
      const V factor = before_column<Real>(size_, i, {reals<Real>(1) / hn::Sqrt(squares)}).re;
      for (Index j = 0; j < size_; ++j) u.store(rows[j], i, scale(u.load(rows[j], i), factor));
    }
  }

 private:
  /// Gragg's model of f: c - p / x + q / (gap - x), with x from the origin and `gap` the signed way
  /// to the pole on the root's other side. It matches f, f' and f'' at a point, and its root lies
  /// between that point and f's, so the iteration needs no safeguard.
  struct Model {
    V f, magnitude;  ///< at that point: f, and the sum of its terms' moduli
    V near, far;     ///< and p / x and q / (gap - x)

    /// As a fraction t of the gap, it solves c gap t² - (k + p) t + p = 0, where k = c gap + q.
    /// Near a cluster of poles the two terms of k would cancel, so it is found without them.
    [[nodiscard]] HWY_INLINE V root(V gap, V x) const {
      const V p = near * x;
      const V q = far * (gap - x);
      const V k = (f + near) * gap - far * x;
      const V radical = hn::Sqrt(hn::MulAdd(k - p, k - p, reals<Real>(4) * p * q));
      const Mask<Real> positive = hn::Gt(k + p, reals<Real>(0));
      return gap * (hn::IfThenElse(positive, p + p, k + p - radical) /
                    hn::IfThenElse(positive, k + p + radical, reals<Real>(2) * (k - q)));
    }
  };

  /// The terms of `near` all have one sign, and so have those of `far`.
  [[nodiscard]] HWY_INLINE Model model_at(V origin, V gap, V x) const {
    const V one = reals<Real>(1);
    V f = reals<Real>(0), magnitude = one, near = f, far = f;
    for (Index j = 0; j < size_; ++j) {
      const V pole = reals<Real>(poles_[j]) - origin;
      const V reciprocal = one / (pole - x);
      const V term = reals<Real>(weights_[j]) * reciprocal;
      const V cubic = (term * reciprocal) * (x * reciprocal);  // the x keeps it in range
      f = f + term;
      magnitude = magnitude + hn::Abs(term);
      near = hn::MulAdd(cubic, pole - gap, near);
      far = hn::MulAdd(cubic, pole, far);
    }
    const V rest = gap - x;
    return {f + one, magnitude, near * (x / gap), far * (rest / x) * (rest / gap)};
  }

  [[nodiscard]] HWY_INLINE bool find_roots(Index first) const {
    constexpr int kMostSteps = 100;
    // The model is out by 2 (step / x)³ times the magnitude, so a step this short is the last.
    constexpr Real kShortStep = sizeof(Real) == 4 ? 0x1p-9 : 0x1p-18;

    // The sign of f halfway between the poles tells which is nearer.
    V gap = gaps_.load(first);
    Model model = model_at(poles_.load(first), gap, gap * reals<Real>(0.5));
    const Mask<Real> right = hn::Lt(model.f, reals<Real>(0));
    const V origin = hn::IfThenElse(right, poles_.load(first + 1), poles_.load(first));
    gap = hn::IfThenElse(right, hn::Neg(gap), gap);
    const V near = hn::IfThenElse(right, hn::Neg(model.far), model.near);
    model.far = hn::IfThenElse(right, hn::Neg(model.near), model.far);
    model.near = near;

    V x = model.root(gap, gap * reals<Real>(0.5));
    Mask<Real> done = hn::FirstN(Tag<Real>(), 0);
    for (int step = 1; !hn::AllTrue(Tag<Real>(), done); ++step) {
      if (step > kMostSteps) return false;
      model = model_at(origin, gap, x);
      // The allowance grows, so that the rounding errors of a long sum cannot keep a lane going.
      const V noise = model.magnitude * reals<Real>(step * kEps);
      const V next = model.root(gap, x);
      const Mask<Real> is_short = hn::Lt(hn::Abs(next - x), hn::Abs(x) * reals<Real>(kShortStep));
      done = hn::Or(done, hn::And(hn::Not(is_short), hn::Lt(hn::Abs(model.f), noise)));
      x = hn::IfThenElse(done, x, next);
      done = hn::Or(done, is_short);
    }
    origins_.store(first, origin);
    offsets_.store(first, x);
    return true;
  }

  /// Replaces z by a multiple of the one for which the computed roots are exact, which makes the
  /// eigenvectors orthogonal (Gu and Eisenstat). By Löwner's formula, rho z[j]² is the product of
  /// all (root i - poles[j]) over that of all the other (poles[i] - poles[j]).
  HWY_INLINE void fit_z(Index first) const {
    const V own = poles_.load(first);
    V product = reals<Real>(1);
    for (Index i = 0; i < size_; ++i) {
      const V to_root = reals<Real>(origins_[i]) - own + reals<Real>(offsets_[i]);
      const V to_pole = reals<Real>(poles_[i]) - own;
      product = product * (to_root / nonzero<Real>({to_pole}).re);
    }
    const V size = hn::Sqrt(product);
    z_.store(first, hn::IfThenElse(hn::Lt(z_.load(first), reals<Real>(0)), hn::Neg(size), size));
  }

  Index size_ = 0;
  Padded<Real> poles_, z_, weights_, gaps_, origins_, offsets_;
};

}  // namespace lanewise::cpu::LANEWISE_TARGET
HWY_AFTER_NAMESPACE();
