// Part of a warp per matrix, with a few rows in each lane's registers. It is only for exact
// kernels, where every loop over the matrix unrolls, and so the arrays take no more registers than
// are used.
#pragma once

#include "backends/cuda/tiers/lane_rows.cuh"

namespace lanewise::gpu {

template <class T>
class WarpTier : public InTile<T, ExactLanes, WarpTier<T>> {
  using Base = InTile<T, ExactLanes, WarpTier<T>>;
  using Base::a_, Base::pivots_, Base::team_;
  template <class Value>
  using ForEachRow = typename LaneRows<T>::template ForEachRow<Value>;

 public:
  using Scalar = T;
  using Team = ExactLanes;
  using TileKind = DenseTiles;
  static constexpr bool kInverts = true;

  __device__ WarpTier(Team& team, Matrix<T> a, Matrix<int> pivots, T* scratch)
      : Base(team, a, pivots), scratch_(scratch) {}

  __device__ __forceinline__ void factor_lu(bool pivot) {
    typename LaneRows<T>::Arrays arrays;
    LaneRows<T> x(team_, a_, scratch_, arrays);
    unrolled(0, pivots_.rows, [&](int k) {
      const int chosen = x.choose(k, pivot, k - k % Packet<T>::kCount);
      if (team_.rank() == 0) pivots_(k) = chosen + 1;
      dividing_by(x.pivot_row(k), [&](auto divide) {
        x.each_row([&](int r) {
          if (!x.is_done(r)) x.at(r, k) = divide(x.at(r, k));
        });
      });
      unrolled(k + 1, a_.cols, [&](int j) {
        const T u = x.pivot_row(j);
        x.each_row([&](int r) {
          if (!x.is_done(r)) x.at(r, j) = minus_product(x.at(r, j), x.at(r, k), u);
        });
      });
    });
    team_.sync();
    x.each_row([&](int r) {
      const int i = x.position(r);
      positions_ |= static_cast<unsigned>(i) << 8 * r;
      if (x.row(r) < a_.rows) x.store(r, i);
    });
    team_.sync();
  }

  __device__ __forceinline__ void factor_cholesky() const {
    typename LaneRows<T>::Arrays arrays;
    LaneRows<T> x(team_, a_, scratch_, arrays);
    const int lanes = team_.size();
    const auto each_row_from = [&](int i, auto visit) { unrolled(i / lanes, rows_each(), visit); };
    unrolled(0, a_.rows, [&](int k) {
      const auto column = [&](int i) { return team_.from_rank(x.at(i / lanes, k), i % lanes); };
      const Real<T> root = root_of_pivot(real_part(column(k)));
      const Divisor<Real<T>> divisor(root);
      each_row_from(k, [&](int r) {
        x.at(r, k) = x.row(r) == k ? from_parts<T>(root) : divide_parts(x.at(r, k), divisor);
      });
      unrolled(k + 1, a_.rows, [&](int j) {
        const T l = conjugate(column(j));
        each_row_from(j, [&](int r) { x.at(r, j) = minus_product(x.at(r, j), x.at(r, k), l); });
      });
    });
    team_.sync();  // a lane with no row of its own has read the last
    x.each_row([&](int r) {
      const int i = x.row(r);
      if (i < a_.rows) unrolled(0, a_.cols, [&](int j) { a_(i, j) = j <= i ? x.at(r, j) : T{}; });
    });
    team_.sync();
  }
  __device__ void keep_lower() const {}

  /// Gauss-Jordan. Each step's column of the inverse takes the place of the one that it clears, and
  /// each row is divided by its pivot last of all.
  __device__ __forceinline__ int invert(bool zeroes_lost_pivot) const {
    const int n = a_.rows;
    const Matrix<int> origins = pivots_;
    typename LaneRows<T>::Arrays arrays;
    LaneRows<T> x(team_, a_, scratch_, arrays);
    ForEachRow<T> own_pivots{}, multipliers;
    unrolled(0, n, [&](int k) {
      x.choose(k, true, 0);
      if (team_.rank() == 0) origins(k) = x.origin();
      const T pivot = x.pivot_row(k);
      dividing_by(pivot, [&](auto divide) {
        x.each_row([&](int r) { multipliers[r] = divide(x.at(r, k)); });
      });
      x.each_row([&](int r) {
        if (x.is_pivot(r)) own_pivots[r] = pivot, multipliers[r] = T{};
      });
      unrolled(0, n, [&](int j) {
        if (j == k) return;
        const T u = x.pivot_row(j);
        x.each_row([&](int r) { x.at(r, j) = minus_product(x.at(r, j), multipliers[r], u); });
      });
      x.each_row([&](int r) { x.at(r, k) = x.is_pivot(r) ? from_parts<T>(1) : -multipliers[r]; });
    });
    team_.sync();

    int flaw = 0;  // the first zero is the largest, and then comes the last lost pivot
    x.each_row([&](int r) {
      const int i = std::min(x.position(r), n - 1);
      Rounding<T> rounding;  // the tile still holds the matrix
      unrolled(0, n, [&](int j) { rounding.add(x.at(r, j), a_(origins(j), i)); });
      const bool is_lost =
          zeroes_lost_pivot && is_lost_in_inverse(rounding, sum_of_parts(own_pivots[r]));
      if (x.row(r) < n)
        flaw = std::max(flaw, is_zero(own_pivots[r]) ? 2 * n - i : is_lost ? i + 1 : 0);
    });
    flaw = largest_across(team_.size(), flaw);
    ForEachRow<T> reciprocals;
    x.each_row([&](int r) { reciprocals[r] = Divisor<T>(own_pivots[r]).divide(from_parts<T>(1)); });
    team_.sync();
    unrolled(0, n, [&](int j) {
      const int column = origins(j);
      x.each_row([&](int r) {
        if (x.row(r) < n) a_(x.position(r), column) = x.at(r, j) * reciprocals[r];
      });
    });
    team_.sync();
    return flaw > n ? 2 * n + 1 - flaw : flaw;
  }

  /// After its own LU it knows where each row went, and need not follow the swaps.
  __device__ __forceinline__ void permute(Form form, Matrix<T> x) const {
    if (form != Form::general || x.cols > kMostColumnsByRows) return Base::permute(form, x);
#pragma unroll 1
    for (int j = 0; j < x.cols; ++j) {
      ForEachRow<T> held;
      each_own_row([&](int r, int i) { held[r] = x(i, j); });
      team_.sync();
      each_own_row([&](int r, int /*i*/) { x(positions_ >> 8 * r & 0xFFU, j) = held[r]; });
    }
    team_.sync();
  }

  __device__ __forceinline__ void substitute(Matrix<T> l, bool unit_diagonal, Matrix<T> x) const {
    if (x.cols <= kMostColumnsByRows || l.rows > kLongestColumnInLane) {
#pragma unroll 1
      for (int j = 0; j < x.cols; ++j) substitute_together(l, unit_diagonal, x.column(j));
    } else {
#pragma unroll 1
      for (int j = team_.rank(); j < x.cols; j += team_.size())
        substitute_alone(l, unit_diagonal, x.column(j));
    }
    team_.sync();
  }

 private:
  /// Above this many columns of x, it takes fewer instructions to give each lane its own.
  static constexpr int kMostColumnsByRows = 3;

  [[nodiscard]] __device__ int rows_each() const { return divide_up(a_.rows, team_.size()); }

  /// Calls `visit(r, i)` for the lane's rows i.
  template <class Visit>
  __device__ __forceinline__ void each_own_row(Visit visit) const {
    unrolled(0, rows_each(), [&](int r) {
      if (const int i = r * team_.size() + team_.rank(); i < a_.rows) visit(r, i);
    });
  }

  __device__ __forceinline__ void substitute_together(Matrix<T> l, bool unit_diagonal,
                                                      Matrix<T> x) const {
    const int lanes = team_.size();
    const auto row = [&](int r) { return r * lanes + team_.rank(); };
    const auto nearest = [&](int r) { return std::min(row(r), l.rows - 1); };
    ForEachRow<T> rest{};
    ForEachRow<Divisor<T>> divisors;
    each_own_row([&](int r, int i) { rest[r] = x(i); });
    unrolled(0, rows_each(),
             [&](int r) { divisors[r] = Divisor<T>(l.value(nearest(r), nearest(r))); });
    const auto quotient = [&](int r) {
      return unit_diagonal ? rest[r] : divisors[r].divide(rest[r]);
    };
    unrolled(0, l.rows - 1, [&](int k) {
      const T solved = team_.from_rank(quotient(k / lanes), k % lanes);
      unrolled((k + 1) / lanes, rows_each(), [&](int r) {
        const T entry = l.value(nearest(r), k);
        if (row(r) > k) rest[r] = minus_product(rest[r], entry, solved);
      });
    });
    each_own_row([&](int r, int i) { x(i) = quotient(r); });
  }

  __device__ __forceinline__ static void substitute_alone(Matrix<T> l, bool unit_diagonal,
                                                          Matrix<T> x) {
    std::array<T, kLongestColumnInLane> solved;
    unrolled(0, l.rows, [&](int i) {
      asm volatile("" ::: "memory");  // or all of l would stay in registers for the next column
      T rest = x(i);
      unrolled(0, i, [&](int k) { rest = minus_product(rest, l.value(i, k), solved[k]); });
      solved[i] = unit_diagonal ? rest : Divisor<T>(l.value(i, i)).divide(rest);
      x(i) = solved[i];
    });
  }

  T* scratch_;
  unsigned positions_ = 0;  // of the lane's rows, a byte each
};

}  // namespace lanewise::gpu
