// Which eigenvalues or singular values are equal but for rounding, and what derivative is left
// there.
#pragma once

#include <algorithm>
#include <limits>

#include "backends/number.h"
#include "lanewise/rounding_tasks.h"

namespace lanewise {

/// Rounding splits equal values by up to about 20 eps times the largest, at any order.
template <class Real>
inline constexpr Real kResolution = 32 * std::numeric_limits<Real>::epsilon();

/// Whether a quotient by a value that is rounding is itself meaningless, beside a `sound` term of
/// the gradient. It is not if the numerator shrank with the value, as in u diag(s) vh.
template <class Real>
LANEWISE_ON_ANY_DEVICE bool blows_up(double numerator, double value, double sound) {
  const double most = std::abs(value) * sound / std::sqrt(std::numeric_limits<Real>::epsilon());
  return numerator > 0 && !(numerator < most);
}

/// Whether a QuotientTask's entry is NaN. Its rows have `cols` entries.
template <class Real>
LANEWISE_ON_ANY_DEVICE bool is_quotient_undefined(const auto& x, const auto& y, const auto& flushed,
                                                  Index i, Index j, Index cols) {
  const double numerator = Number(x(i, j)).abs1();
  if (numerator == 0 || y(i, j) == 0) return numerator != 0;
  if (!flushed || flushed(i, j) != 0) return false;
  double sound = 0;
  for (Index k = 0; k < cols; ++k) {
    if (flushed(i, k) != 0) sound = std::max(sound, Number(x(i, k)).abs1() / std::abs(y(i, k)));
  }
  return blows_up<Real>(numerator, y(i, j), sound);
}

/// toᵢ = Σₗ |vₗᵢ| ‖aₗ‖ / top over the lines aₗ of the matrix. Rounding its entries moves wᵢ by no
/// more than eps times that. Rows of v are normalised, since those of a pencil have any length.
LANEWISE_ON_ANY_DEVICE void find_exposures(const auto& w, const auto& v, double top,
                                           const auto& to) {
  for (Index i = 0; i < w.rows; ++i) to.set(i, 0, 0);
  for (Index l = 0; l < v.rows; ++l) {
    double length = 0;
    double line = 0;
    for (Index i = 0; i < w.rows; ++i) {
      const double share = Number(v(l, i)).squared();
      const double value = std::min(std::abs(w(i, 0)) / top, 1.0);
      length += share;
      line += share * value * value;
    }
    const double weight = length > 0 ? std::sqrt(line) / length : 0;
    for (Index i = 0; i < w.rows; ++i) to.set(i, 0, to(i, 0) + Number(v(l, i)).abs1() * weight);
  }
}

/// A SlackTask on one matrix. The slack is zero throughout if no values are close.
template <class Real>
LANEWISE_ON_ANY_DEVICE void find_slack(const auto& w, const auto& v, const auto& u,
                                       const auto& flushed, const auto& slack, Modes modes,
                                       bool needs_sums = false) {
  const Index n = w.rows;
  const double top = norm_between<Real>(w(0, 0), w(n - 1, 0));
  const double widest = kResolution<Real> * top;
  bool are_close = false;
  for (Index i = 0; i < n; ++i) {
    const double size = std::abs(w(i, 0));
    are_close |= size <= widest || (i > 0 && std::abs(size - std::abs(w(i - 1, 0))) <= widest);
    flushed.set(i, 0, w(i, 0));
    slack.set(i, 0, 0);
  }
  if (!are_close) return;

  find_exposures(w, v, top, slack);
  if (u) find_exposures(w, u, top, flushed);
  // A zero moves less than a tie splits: by under n + 4 eps times the largest value.
  const double share = std::min(1.0, static_cast<double>(n + 4) / 32);
  // The sums are those of a second decomposition, which above order 64 deflates by the norm.
  const bool keeps_grading = !needs_sums || n <= 64;
  bool cancels = false;
  for (Index i = 0; i < n; ++i) {
    // The solvers' errors are small only beside the norm. But a diagonal entry has none, and a
    // value far below them comes from a graded matrix, unless they are all that couples it to the
    // rest.
    const double size = std::abs(w(i, 0));
    const double exposure = top * std::min(std::min(slack(i, 0), u ? flushed(i, 0) : 1), 1.0);
    const double least_error = 0x1p-15 * widest;
    const bool is_graded =
        keeps_grading && size < least_error && (exposure < least_error || exposure > widest);
    const bool is_diagonal = count_nonzero(v, i) <= 1 && count_nonzero(u, i) <= 1;
    slack.set(i, 0, is_graded || is_diagonal ? kResolution<Real> * exposure : widest);
    const bool is_zero = size <= slack(i, 0) * share;
    flushed.set(i, 0, is_zero ? 0 : w(i, 0));
    cancels |= is_zero && modes != Modes::signed_singular;
    cancels |= i > 0 && std::abs(w(i, 0) + w(i - 1, 0)) <= std::max(slack(i, 0), slack(i - 1, 0));
  }
  for (Index i = 0; i < n && needs_sums && cancels; ++i) {
    flushed.set(i, 0, std::numeric_limits<double>::quiet_NaN());
  }
}

/// The ties of one matrix, and the gradients `g` of its values, which may be absent.
template <class Real, class Column>
struct Ties {
  Column w, slack, g;
  Modes modes;
  double precision;  ///< of `g`

  /// Whether a GapTask's entry is NaN. `pull(j)` is the largest entry in the gradient of vector j.
  [[nodiscard]] LANEWISE_ON_ANY_DEVICE bool is_undefined(Index i, Index j, const auto& pull) const {
    if (i == j) return modes == Modes::singular && w(i, 0) == 0 && differ(i, i, -1);
    const auto breaks = [&](double sign) {
      const double gap = std::abs(w(i, 0) - sign * w(j, 0));
      if (!(gap <= std::max(slack(i, 0), slack(j, 0)))) return false;
      // Between two values that are both rounding, the gap at least has digits.
      const bool has_digits = gap > 0x1p-10 * std::abs(w(j, 0));
      return differ(i, j, sign) ||
             blows_up<Real>(pull(j), gap, has_digits ? largest_entry(g, 0) : 0);
    };
    // Singular values are the eigenvalues ±s of [0 a; aᴴ 0], so sᵢ may also be tied with -sⱼ.
    return breaks(1) || (modes != Modes::eigen && breaks(-1));
  }

 private:
  /// Whether gᵢ is further from sign gⱼ than a smooth symmetric function of the values can explain.
  [[nodiscard]] LANEWISE_ON_ANY_DEVICE bool differ(Index i, Index j, double sign) const {
    if (!g || g(i, 0) == sign * g(j, 0)) return false;
    const double steepest = largest_entry(g, 0);
    const double size = std::max(std::abs(w(i, 0)), std::abs(w(j, 0)));
    const double gap = std::abs(w(i, 0) - sign * w(j, 0));

    // The terms of a gradient may cancel to half its digits, or altogether at a stationary point.
    double explained = std::sqrt(precision) * steepest + 8 * kResolution<Real>;
    // A power or a logarithm is steep at small values.
    if (gap > 0) explained += 8 * gap / size * steepest;
    // At an elastic body's rest all values are tied, most often with 1, and g is their rounding
    // times the stiffness.
    constexpr double kStiffest = 0x1p40;
    const double strain = std::abs(size - 1) <= slack(0, 0) ? std::abs(size - 1) : 0;
    const double spread = std::max(std::abs(w(0, 0) - w(w.rows - 1, 0)), strain);
    if (spread > 0 && spread <= 2 * slack(0, 0)) explained += kStiffest * spread / size;
    return !(std::abs(g(i, 0) - sign * g(j, 0)) < explained);
  }
};

/// A ClusterTask on one matrix.
LANEWISE_ON_ANY_DEVICE void shift_clusters(const auto& m, const auto& w, const auto& slack,
                                           const auto& blocks, const auto& weights,
                                           const auto& offsets, Modes modes) {
  const double sign = modes == Modes::eigen ? 1 : -1;  // singular values descend
  const auto follows = [&](Index i) {
    return std::abs(w(i, 0) - w(i - 1, 0)) <= std::max(slack(i, 0), slack(i - 1, 0));
  };
  double shift = 0;
  for (Index first = 0, end = 1; first < w.rows; first = end++) {
    while (end < w.rows && follows(end)) ++end;
    const double centre = Number(m(first, first)).re;
    const auto centred = [&](Index i, Index j) {
      const Number hermitian = Number(m(i, j)) * 0.5 + Number(m(j, i)).conjugated() * 0.5;
      return (hermitian + (i == j ? -centre : 0)) * sign;
    };
    double radius = 0;  // twice Gershgorin's, so that no two blocks' eigenvalues meet
    for (Index i = first; i < end && end - first > 1; ++i) {
      double row = 0;
      for (Index j = first; j < end; ++j) row += 2 * centred(i, j).abs1();
      radius = std::isnan(row) ? row : std::max(radius, row);
    }
    const bool splits = radius > 0 && std::isfinite(radius);
    if (splits) shift += radius;
    for (Index i = first; i < end; ++i) {
      for (Index j = first; j < end && splits; ++j) blocks.set(i, j, centred(i, j));
      blocks.set(i, i, Number(blocks(i, i)) + shift);
      weights.set(i, 0, splits ? sign : 0);
      offsets.set(i, 0, splits ? centre - sign * shift : centre + 0 * radius);  // which keeps NaN
    }
    if (splits) shift += radius;
  }
}

}  // namespace lanewise
