// Functions of a complex triangle, and equations in two: a TriangularTask.
//
// An entry needs only those that are nearer to the diagonal, or to the last corner. So a team
// takes a line of entries at a time. Each is kept transposed too, so that all sums run along rows.
#pragma once

#include "lanewise/schur_tasks.h"
#include "small/schur/space.h"

LANEWISE_BEGIN_SMALL

/// t is m x m, and is overwritten. s is n x n. x is m x n, and starts as c. y is n x m.
template <class Team, class T>
struct Triangular {
  using Real = RealOf<T>;
  using Goal = TriangularTask::Goal;
  static constexpr Real kRounding = 4 * std::numeric_limits<Real>::epsilon();

  Team& team;
  int m, n;
  Tile<T> t, s, x, y;

  /// Returns the lanes that succeed.
  LANEWISE_INLINE Mask<T> run(Goal goal, bool must_be_real) {
    const Vec<T> noise = hn::Mul(largest(t, m, m), reals<T>(kRounding));
    if (goal == Goal::sylvester || goal == Goal::stein) {
      solve(goal == Goal::stein, noise, hn::Mul(largest(s, n, n), reals<T>(kRounding)));
    } else if (goal == Goal::sign) {
      take_sign(noise);
    } else {
      goal == Goal::root ? take_root(noise, must_be_real) : take_logarithm(noise, must_be_real);
    }
    return hn::IsFinite(largest(x, m, n));
  }

 private:
  /// Every thread finds it.
  LANEWISE_INLINE Vec<T> largest(Tile<T> a, int rows, int cols) {
    Largest<T> found;
    for (int i = 0; i < rows; ++i) {
      for (int j = 0; j < cols; ++j) found.see(a(i, j));
    }
    team.sync();
    return found.value();
  }

  LANEWISE_INLINE static Pack<T> failing(Mask<T> lanes, Pack<T> value) {
    return select(lanes, from_real<T>(reals<T>(std::numeric_limits<Real>::quiet_NaN())), value);
  }

  /// Σ a[k] b[k], or Σ conj(a[k]) b[k], from `first` up to `end`.
  template <bool kConjugates = false>
  LANEWISE_INLINE static Pack<T> dot(const Pack<T>* a, const Pack<T>* b, int first, int end) {
    Pack<T> by_real = splat(T{0}), by_imag = by_real;
    for (int k = first; k < end; ++k) {
      by_real = add_scaled(by_real, b[k], a[k].re);
      by_imag = add_scaled(by_imag, b[k], a[k].im);
    }
    const Pack<T> turned{hn::Neg(by_imag.im), by_imag.re};
    return kConjugates ? sub(by_real, turned) : add(by_real, turned);
  }

  template <class Visit>
  LANEWISE_INLINE void along_diagonal(Visit visit) {
    team.share(0, m, visit);
    team.sync();
  }

  /// Sets each entry above the diagonal of u, and its place in y, to entry(i, j).
  template <class Entry>
  LANEWISE_INLINE void above_diagonal(Tile<T> u, Entry entry) {
    for (int gap = 1; gap < m; ++gap) {
      team.poll();
      team.share(0, m - gap,
                 [&](int i) LANEWISE_LAMBDA { y(i + gap, i) = u(i, i + gap) = entry(i, i + gap); });
      team.sync();
    }
  }

  /// Bartels and Stewart's substitution. For Stein's equation y holds x sᴴ in place of x.
  LANEWISE_INLINE void solve(bool is_stein, Vec<T> t_noise, Vec<T> s_noise) {
    for (int line = m + n - 2; line >= 0; --line) {
      team.poll();
      team.share(line < n ? 0 : line - n + 1, line < m ? line + 1 : m, [&](int i) LANEWISE_LAMBDA {
        const int j = line - i;
        const Pack<T> p = t(i, i), q = conj(s(j, j));
        const Pack<T> below = dot(&t(i, 0), &y(j, 0), i + 1, m);
        const Pack<T> right = dot<true>(&s(j, 0), &x(i, 0), j + 1, n);
        const Pack<T> divisor = is_stein ? sub_product(splat(T{1}), p, q) : add(p, q);
        const Vec<T> noise = is_stein ? hn::MulAdd(abs1(p), s_noise, hn::Mul(abs1(q), t_noise))
                                      : hn::Add(t_noise, s_noise);
        const Pack<T> rest =
            is_stein ? add_product(add(x(i, j), below), p, right) : sub(sub(x(i, j), below), right);
        x(i, j) = failing(hn::Le(abs1(divisor), noise), divide(rest, divisor));
        y(j, i) = is_stein ? add_product(right, x(i, j), q) : x(i, j);
      });
      team.sync();
    }
  }

  /// Higham's recurrence: x² = I between eigenvalues on one side, and x t = t x across.
  LANEWISE_INLINE void take_sign(Vec<T> noise) {
    along_diagonal([&](int i) LANEWISE_LAMBDA {
      for (int k = 0; k < i; ++k) t(i, k) = t(k, i), x(i, k) = splat(T{0});
      x(i, i) = failing(hn::Le(hn::Abs(t(i, i).re), noise),
                        from_real<T>(hn::CopySign(reals<T>(1), t(i, i).re)));
    });
    above_diagonal(x, [&](int i, int j) LANEWISE_LAMBDA {
      const Vec<T> own = x(i, i).re, other = x(j, j).re;
      const Pack<T> square = dot(&x(i, 0), &y(j, 0), i + 1, j);
      const Pack<T> commutator =
          sub(dot(&t(i, 0), &y(j, 0), i + 1, j), dot(&x(i, 0), &t(j, 0), i + 1, j));
      return select(
          hn::Eq(own, other), scale(square, hn::Mul(own, reals<T>(-0.5))),
          divide(add_scaled(commutator, t(i, j), hn::Sub(other, own)), sub(t(j, j), t(i, i))));
    });
  }

  LANEWISE_INLINE static Pack<T> root_of(Pack<T> z) {
    const Vec<T> half = reals<T>(0.5);
    const Vec<T> larger = hn::Sqrt(hn::MulAdd(modulus(z), half, hn::Mul(hn::Abs(z.re), half)));
    const Vec<T> smaller = hn::IfThenZeroElse(is_zero(z), hn::Div(hn::Mul(z.im, half), larger));
    const Pack<T> on_the_left{hn::Abs(smaller), hn::CopySign(larger, z.im)};
    return select(hn::Lt(z.re, reals<T>(0)), on_the_left, Pack<T>{larger, smaller});
  }

  /// An eigenvalue that rounding may have moved off the negative axis goes to its upper side. On
  /// opposite sides, two equal ones would have roots that sum to zero.
  LANEWISE_INLINE static Pack<T> off_the_cut(Pack<T> z, Vec<T> noise, bool must_be_real) {
    const Mask<T> is_on_cut = hn::And(hn::Lt(z.re, reals<T>(0)), hn::Le(hn::Abs(z.im), noise));
    const Pack<T> above{z.re, hn::IfThenZeroElse(is_on_cut, z.im)};
    return must_be_real ? failing(is_on_cut, z) : above;
  }

  /// Björck and Hammarling's recurrence.
  LANEWISE_INLINE void take_root(Vec<T> noise, bool must_be_real) {
    const Vec<T> zero = reals<T>(0), one = reals<T>(1);
    noise = hn::Mul(noise, hn::Sqrt(position<T>(m)));
    // A tiny eigenvalue is the rounding of zero if it is negative, or if another is coupled to it.
    Vec<T> tiny = zero, coupling = zero;
    for (int i = 0; i < m; ++i) {
      tiny = hn::Add(tiny, hn::IfThenElseZero(hn::Le(abs1(t(i, i)), noise), one));
      for (int j = i + 1; j < m; ++j) coupling = hn::Max(coupling, abs1(t(i, j)));
    }
    const Mask<T> has_several = hn::And(hn::Gt(tiny, one), hn::Gt(coupling, zero));
    along_diagonal([&](int i) LANEWISE_LAMBDA {
      const Pack<T> z = t(i, i);
      const Mask<T> is_lost =
          hn::And(hn::Le(abs1(z), noise), hn::Or(has_several, hn::Lt(z.re, zero)));
      for (int k = 0; k < i; ++k) x(i, k) = splat(T{0});
      x(i, i) = root_of(off_the_cut(select(is_lost, splat(T{0}), z), noise, must_be_real));
    });
    const bool may_divide_by_zero = team.any(hn::Gt(tiny, one));
    above_diagonal(x, [&](int i, int j) LANEWISE_LAMBDA {
      const Pack<T> rest = sub(t(i, j), dot(&x(i, 0), &y(j, 0), i + 1, j));
      const Pack<T> sum = add(x(i, i), x(j, j));
      const Pack<T> usual = divide(rest, sum);
      if (!may_divide_by_zero) return usual;
      // Between two zeros any entry would do. The principal root's adds nothing to its rank: the
      // column is a combination of those with other eigenvalues, whose weights go below t.
      const Pack<T> combined = dot(&x(i, 0), &t(j, 0), i + 1, j);
      const Mask<T> is_defective = hn::Gt(abs1(rest), hn::Mul(noise, reals<T>(4)));
      t(j, i) = select(is_zero(x(i, i)), splat(T{0}), divide(sub(usual, combined), x(i, i)));
      return select(is_zero(sum), failing(is_defective, combined), usual);
    });
  }

  /// Inverse scaling and squaring: log t = 2ᵏ log(I + e), where I + e is the k-th root in turn.
  LANEWISE_INLINE void take_logarithm(Vec<T> noise, bool must_be_real) {
    constexpr Real kNear = 0.264;  // where Padé's approximant of degree 7 is exact in double
    constexpr int kMostRoots = std::numeric_limits<Real>::max_exponent + 16;
    const Pack<T> one = splat(T{1});
    // The diagonal of e is kept in x, since subtracting I would cancel.
    along_diagonal([&](int i) LANEWISE_LAMBDA {
      t(i, i) = failing(hn::Le(abs1(t(i, i)), noise), off_the_cut(t(i, i), noise, must_be_real));
      x(i, i) = sub(t(i, i), one);
    });
    Vec<T> power = reals<T>(1);
    for (int roots = 0; roots < kMostRoots; ++roots) {
      Largest<T> norm;
      for (int i = 0; i < m; ++i) {
        Vec<T> sum = abs1(x(i, i));
        for (int j = i + 1; j < m; ++j) sum = hn::Add(sum, abs1(t(i, j)));
        norm.see(sum);
      }
      team.sync();
      const Mask<T> is_far = hn::Gt(norm.value(), reals<T>(kNear));
      if (!team.any(is_far)) break;
      power = hn::IfThenElse(is_far, hn::Add(power, power), power);
      along_diagonal([&](int i) LANEWISE_LAMBDA {
        t(i, i) = select(is_far, root_of(t(i, i)), t(i, i));
        x(i, i) = select(is_far, divide(x(i, i), add(t(i, i), one)), x(i, i));
      });
      above_diagonal(t, [&](int i, int j) LANEWISE_LAMBDA {
        const Pack<T> rest = sub(t(i, j), dot(&t(i, 0), &y(j, 0), i + 1, j));
        return select(is_far, divide(rest, add(t(i, i), t(j, j))), t(i, j));
      });
    }
    along_diagonal([&](int i) LANEWISE_LAMBDA {
      t(i, i) = x(i, i);
      for (int j = 0; j < m; ++j) x(i, j) = splat(T{0});
    });
    // The approximant is Gauss's rule for ∫ (I + τ e)⁻¹ e dτ over [0, 1]. Each pair is a node on
    // [-1, 1] and its weight.
    const auto add_pair = [&](double node, double weight) LANEWISE_LAMBDA {
      const Vec<T> factor = hn::Mul(power, reals<T>(static_cast<Real>(weight / 2)));
      add_quotient(static_cast<Real>((1 + node) / 2), factor);
      if (node != 0) add_quotient(static_cast<Real>((1 - node) / 2), factor);
    };
    if constexpr (sizeof(Real) == sizeof(float)) {
      add_pair(0.3399810435848563, 0.6521451548625461);
      add_pair(0.8611363115940526, 0.3478548451374538);
    } else {
      add_pair(0, 0.4179591836734694);
      add_pair(0.4058451513773972, 0.3818300505051189);
      add_pair(0.7415311855993945, 0.2797053914892766);
      add_pair(0.9491079123427585, 0.1294849661688697);
    }
  }

  /// x += factor (I + node t)⁻¹ t, where t is small.
  LANEWISE_INLINE void add_quotient(Real node, Vec<T> factor) {
    for (int i = m - 1; i >= 0; --i) {
      team.poll();
      const Pack<T> divisor = add_scaled(splat(T{1}), t(i, i), reals<T>(node));
      const Pack<T> reciprocal =
          scale(conj(divisor), hn::Div(reals<T>(1), real_product(divisor, divisor)));
      team.share(0, m, [&](int j) LANEWISE_LAMBDA {  // a thread keeps to its own columns
        if (j < i) return;
        const Pack<T> below = dot(&t(i, 0), &y(j, 0), i + 1, j + 1);
        y(j, i) = mul(sub_scaled(t(i, j), below, reals<T>(node)), reciprocal);
        x(i, j) = add_scaled(x(i, j), y(j, i), factor);
      });
    }
    team.sync();
  }
};

LANEWISE_END_SMALL
