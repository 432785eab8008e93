// A small block per matrix, with a row in each thread's registers.
//
// Rows never move: each thread has a label, the position that its row has been swapped to. Each
// step writes its results one register to the left, so the pivot column is always register 0, and
// the loop over the steps stays rolled. The pivot row goes round through shared memory, 16 bytes at
// a time, where shuffles would move 4.
#pragma once

#include "backends/cuda/tiers/tier.cuh"

namespace lanewise::gpu {

/// For orders up to N.
template <class T, int N>
class RowTier : public InTile<T, BlockTeam, RowTier<T, N>> {
  using Base = InTile<T, BlockTeam, RowTier<T, N>>;
  using Base::a_, Base::pivots_, Base::team_;

 public:
  using Scalar = T;
  using Team = BlockTeam;
  static constexpr bool kInverts = true;

  __device__ RowTier(Team& team, Matrix<T> a, Matrix<int> pivots, T* scratch)
      : Base(team, a, pivots), scratch_(scratch) {}

  __device__ void factor_lu(bool pivot) const {
    const int lane = team_.rank();
    Row row = fetch();
    int label = lane;
#pragma unroll 1
    for (int k = 0; k < pivots_.rows; ++k) {
      const int chosen = pivot ? choose(row[0], k, label) : k;
      const T* const u = publish(row, k, a_.cols - k, label == k);
      // The tile is free now. Thread j finishes column j of the result's row k.
      if (lane < k) a_.swap(k, chosen, lane);
      if (lane >= k && lane < a_.cols) a_(k, lane) = u[lane - k];
      if (lane == k) pivots_(k) = chosen + 1;
      const T multiplier = Divisor<T>(u[0]).divide(row[0]);
      if (label > k && label < a_.rows) a_(label, k) = multiplier;
      eliminate(row, multiplier, u, a_.cols - k);
    }
    team_.sync();
  }

  __device__ void factor_cholesky() const {
    const int lane = team_.rank();
    Row row = fetch();
#pragma unroll 1
    for (int k = 0; k < a_.rows; ++k) {
      const Real<T> root = root_of_pivot(team_.from_rank(real_part(row[0]), k));
      const T l = lane == k ? from_parts<T>(root) : divide_parts(row[0], Divisor<Real<T>>(root));
      T* const column = buffer(k);
      if (lane >= k && lane < a_.rows) a_(lane, k) = l;
      if (lane < N) column[lane >= k ? lane - k : lane - k + N] = conjugate(l);
      team_.sync();
      eliminate(row, l, column, a_.rows - k);
    }
  }

  /// Gauss-Jordan. Each step's column of the inverse enters at the right as the matrix leaves, and
  /// each row is divided by its pivot last of all.
  __device__ int invert(bool zeroes_lost_pivot) const {
    const int lane = team_.rank();
    const int n = a_.rows;
    const Matrix<int> origins = pivots_;
    Row row = fetch();
    int label = lane;
    int info = 0;
    T own_pivot{};
#pragma unroll 1
    for (int k = 0; k < n; ++k) {
      choose(row[0], k, label);
      const bool is_pivot = label == k;
      if (is_pivot) origins(k) = lane;
      if (is_pivot) own_pivot = row[0];
      const T* const u = publish(row, k, N, is_pivot);
      if (info == 0 && is_zero(u[0])) info = k + 1;
      const T multiplier = is_pivot ? T{} : Divisor<T>(u[0]).divide(row[0]);
      eliminate(row, multiplier, u, N);
      row[N - 1] = is_pivot ? from_parts<T>(1) : -multiplier;
    }
    Rounding<T> rounding;  // the tile still holds the matrix
#pragma unroll
    for (int j = 0; j < N; ++j) {
      if (lane < n && j >= N - n) rounding.add(row[j], a_(origins(j - (N - n)), label));
    }
    const bool is_lost = zeroes_lost_pivot && is_lost_in_inverse(rounding, sum_of_parts(own_pivot));
    const int lost =
        team_.reduce(is_lost ? label + 1 : 0, [](int a, int b) { return std::max(a, b); });
    const Divisor<T> divisor(own_pivot);
#pragma unroll
    for (int j = 0; j < N; ++j) {
      if (lane < n && j >= N - n) a_(label, origins(j - (N - n))) = divisor.divide(row[j]);
    }
    team_.sync();
    return info != 0 ? info : lost;
  }

  __device__ void substitute(Matrix<T> l, bool unit_diagonal, Matrix<T> x) const {
    if (has_few_columns(x)) return substitute_by_rows(team_, l, unit_diagonal, x);
    substitute_by_panels(team_, l, unit_diagonal, x);
  }

 private:
  using Row = std::array<T, N>;
  static constexpr int kPerPacket = Packet<T>::kCount;
  /// Entries are skipped in stretches, within which the loads overlap.
  static constexpr int kStretch = 4 * kPerPacket;
  static_assert(N % kStretch == 0);

  [[nodiscard]] __device__ __forceinline__ Row fetch() const {
    Row row;
#pragma unroll
    for (int j = 0; j < N; ++j) {
      row[j] = team_.rank() < a_.rows && j < a_.cols ? a_(team_.rank(), j) : T{};
    }
    return row;
  }

  /// Finds the position of step k's pivot, and swaps the labels.
  __device__ int choose(T entry, int k, int& label) const {
    const bool eligible = label >= k && label < a_.rows;
    const int chosen =
        team_.best(eligible ? Candidate<T>{pivot_key(entry), label} : Candidate<T>{}).position;
    label = label == chosen ? k : label == k ? chosen : label;
    return chosen;
  }

  /// Two take turns, so that one barrier a step is enough.
  [[nodiscard]] __device__ T* buffer(int k) const { return scratch_ + (k & 1) * N; }

  /// Visits the start of each packet of a row, as far as `live` at least. Clang does not unroll a
  /// loop with such an exit.
  template <int kFirst = 0, class Visit>
  __device__ __forceinline__ static void each_packet(int live, Visit visit) {
    if constexpr (kFirst < N) {
      if (kFirst % kStretch == 0 && kFirst >= live) return;
      visit(kFirst);
      each_packet<kFirst + kPerPacket>(live, visit);
    }
  }

  /// Shows the team the first `live` entries of one thread's row.
  __device__ __forceinline__ const T* publish(const Row& row, int k, int live, bool own) const {
    if (own) {
      each_packet(live, [&](int first) {
        Packet<T> packet;
#pragma unroll
        for (int j = 0; j < kPerPacket; ++j) packet.values[j] = row[first + j];
        Packet<T>::at(buffer(k) + first) = packet;
      });
    }
    team_.sync();
    return buffer(k);
  }

  /// row[j - 1] = row[j] - multiplier shown[j], for j below `live` at least.
  __device__ __forceinline__ static void eliminate(Row& row, T multiplier, const T* shown,
                                                   int live) {
    each_packet(live, [&](int first) {
      const Packet<T> packet = Packet<T>::at(shown + first);
#pragma unroll
      for (int j = 0; j < kPerPacket; ++j) {
        if (first + j == 0) continue;
        row[first + j - 1] = minus_product(row[first + j], multiplier, packet.values[j]);
      }
    });
  }

  T* scratch_;
};

}  // namespace lanewise::gpu
