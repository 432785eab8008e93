// The QR iteration on a real tridiagonal or bidiagonal matrix. One thread makes each sweep, and
// logs its rotations. Then the team applies them to the vectors, a row for each thread.
#pragma once

#include "backends/cuda/device/columns.cuh"

namespace lanewise::gpu {

template <class R>
struct alignas(2 * sizeof(R)) Rotation {
  R c, s;

  template <class T>
  __device__ void apply(T& x, T& y) const {
    const T first = x;
    x = plus_scaled(first * c, y, s);
    y = plus_scaled(y * c, first, -s);
  }
};

/// The rotation that takes (f, g) to (r, 0), for f and g that are not large.
template <class R>
__device__ Rotation<R> rotation_of(R f, R g, R& r) {
  constexpr R kLift = 1 / (kNegligible<R> * kNegligible<R> * kNegligible<R>);
  R squares = std::fma(f, f, g * g);
  R unit = 1;
  if (squares < 1 / kLift) {  // they may have lost digits
    constexpr R kUp = kLift * kNegligible<R> * 256;
    f *= kUp;
    g *= kUp;
    unit = 1 / kUp;
    squares = std::fma(f, f, g * g);
    r = 0;
    if (squares == 0) return {1, 0};
  }
  const R reciprocal = reciprocal_root(squares);
  r = squares * reciprocal * unit;
  return {f * reciprocal, g * reciprocal};
}

/// The eigenvalue of [[2 half, link], [link, 0]] that is nearer to 0, negated.
template <class R>
__device__ R wilkinson_offset(R half, R link) {
  R length = 0;
  rotation_of(half, link, length);
  return link * (link / (half + std::copysign(length, half)));
}

/// Applies rotation k to the columns k and k + 1 of v, for k from `first` to before `last`.
template <class Team, class T>
__device__ void rotate_columns(Team& team, Matrix<T> v, Matrix<Rotation<Real<T>>> log, int first,
                               int last) {
  struct Step {
    Rotation<Real<T>> rotation;
    T next;
  };
  share(team, 0, first < last ? v.rows : 0, [&](int i) {
    T carried = v(i, first);
    fetching_ahead<Team::kAhead>(
        first, last, 1, [&](int k) { return Step{log(k), v(i, k + 1)}; },
        [&](int k, Step step) {
          step.rotation.apply(carried, step.next);
          v(i, k) = carried;
          carried = step.next;
        });
    v(i, last) = carried;
  });
}

/// Calls `sweep(first, last)` on one thread and then `apply(first, last)` on all, for the lowest
/// rows that links e join, until all of those are negligible beside the diagonal d. A team that has
/// finished applies empty ranges. The matrix fails if it takes too long.
template <class Team, class R, class Sweep, class Apply>
__device__ void iterate_until_split(Site<Team>& site, Matrix<R> d, Matrix<R> e, Sweep sweep,
                                    Apply apply) {
  constexpr R kRoundoff = std::numeric_limits<R>::epsilon() / 2;
  constexpr R kFloor = kNegligible<R>;
  const auto splits_after = [&](int k) {
    const R beside = std::abs(d(k)) + std::abs(d(k + 1));
    return std::abs(e(k)) <= std::fmax(kRoundoff * beside, kFloor);
  };
  int last = d.rows - 1;
  int sweeps_left = 30 * d.rows;
  while (true) {
    if (site.team.rank() == 0) {
      while (last > 0 && splits_after(last - 1)) e(--last) = 0;
      if (last > 0 && sweeps_left-- == 0) {
        site.note(kInfo) = 1;
        last = 0;
      }
      int first = std::max(last - 1, 0);
      while (first > 0 && !splits_after(first - 1)) --first;
      if (first > 0) e(first - 1) = 0;
      if (last > 0) sweep(first, last);
      site.note(kFirst) = first;
      site.note(kLast) = last;
    }
    site.team.sync();
    const int end = site.note(kLast);
    if (!site.team.any_in_step(end > 0)) return;
    apply(site.note(kFirst), end);
    site.team.sync();
  }
}

}  // namespace lanewise::gpu
