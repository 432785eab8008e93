// Part of a warp per matrix, with a row in each lane's registers.
//
// Rows never move: each lane has a label, the position that its row has been swapped to. Each step
// writes its results one register to the left, so the pivot column is always register 0, and the
// loop over the steps stays rolled. The pivot row goes round through shared memory, 16 bytes at a
// time, where shuffles would move 4.
#pragma once

#include "backends/cuda/device/products.cuh"
#include "backends/cuda/device/team.cuh"

namespace lanewise::gpu {

template <class T, int kWidth, int N = kWidth>
class WarpTier {
 public:
  using Team = LaneTeam<kWidth>;
  static constexpr int kLanes = kWidth, kSize = N, kScratch = 2 * N;
  static constexpr bool kInvertsInPlace = true;

  __device__ WarpTier(Team& /*team*/, T* scratch) : scratch_(scratch) {}

  __device__ void factor_lu(Matrix<T> a, Matrix<int> pivots, bool pivot, int first_row) const {
    const int lane = Team::rank();
    Row row = fetch(a);
    int label = lane;
#pragma unroll 1
    for (int k = 0; k < pivots.rows; ++k) {
      const int chosen = pivot ? choose(row[0], k, a.rows, label) : k;
      const T* const u = publish(row, k, a.cols - k, label == k);
      // The tile is free now. Lane j finishes column j of the result's row k.
      if (lane < k) a.swap(k, chosen, lane);
      if (lane >= k && lane < a.cols) a(k, lane) = u[lane - k];
      if (lane == k) pivots(k) = first_row + chosen + 1;
      const T multiplier = Divisor<T>(u[0]).divide(row[0]);
      if (label > k && label < a.rows) a(label, k) = multiplier;
      shift(row, u, a.cols - k,
            [&](T own, T other) { return minus_product(own, multiplier, other); });
    }
    Team::sync();
  }

  __device__ void factor_cholesky(Matrix<T> a) const {
    const int lane = Team::rank();
    Row row = fetch(a);
#pragma unroll 1
    for (int k = 0; k < a.rows; ++k) {
      const Real<T> root = root_of_pivot(from_lane<kWidth>(real_part(row[0]), k));
      const T l = lane == k ? from_parts<T>(root) : divide_parts(row[0], Divisor<Real<T>>(root));
      T* const column = buffer(k);
      if (lane >= k && lane < a.rows) a(lane, k) = l;
      if (lane < N) column[lane >= k ? lane - k : lane - k + N] = conjugate(l);
      Team::sync();
      shift(row, column, a.rows - k, [&](T own, T other) { return minus_product(own, l, other); });
    }
  }

  /// Gauss-Jordan. Each step's column of the inverse enters at the right as the matrix leaves.
  __device__ int invert(Matrix<T> a, Matrix<int> origins) const {
    const int lane = Team::rank();
    const int n = a.rows;
    Row row = fetch(a);
    int label = lane;
    int info = 0;
#pragma unroll 1
    for (int k = 0; k < n; ++k) {
      choose(row[0], k, n, label);
      const bool is_pivot = label == k;
      if (is_pivot) origins(k) = lane;
      const T* const u = publish(row, k, N, is_pivot);
      if (info == 0 && is_zero(u[0])) info = k + 1;
      const T weight = Divisor<T>(u[0]).divide(is_pivot ? from_parts<T>(1) : -row[0]);
      shift(row, u, N,
            [&](T own, T other) { return plus_product(is_pivot ? T{} : own, weight, other); });
      row[N - 1] = weight;
    }
#pragma unroll
    for (int j = 0; j < N; ++j) {
      if (lane < n && j >= N - n) a(label, origins(j - (N - n))) = row[j];
    }
    Team::sync();
    return info;
  }

  __device__ void substitute(Matrix<T> l, bool unit_diagonal, Matrix<T> x) const {
    if (kRowsPerColumn * x.cols > l.rows) {
      share(Team{}, 0, x.cols,
            [&](int j) { substitute_column<N, false>(l, unit_diagonal, x.column(j)); });
    } else {
      substitute_by_rows(l, unit_diagonal, x);
    }
    Team::sync();
  }

 private:
  using Row = std::array<T, N>;
  /// With fewer rows than this for each column of x, the lanes share the columns.
  static constexpr int kRowsPerColumn = 4;
  static constexpr int kPerPacket = kPacketBytes / sizeof(T);
  struct alignas(kPacketBytes) Packet {
    std::array<T, kPerPacket> values;
  };
  static_assert(N % kPerPacket == 0 && N <= kWidth);

  __device__ __forceinline__ static Row fetch(Matrix<T> a) {
    Row row;
#pragma unroll
    for (int j = 0; j < N; ++j) {
      row[j] = Team::rank() < a.rows && j < a.cols ? a(Team::rank(), j) : T{};
    }
    return row;
  }

  /// Finds the position of step k's pivot, and swaps the labels.
  __device__ static int choose(T entry, int k, int rows, int& label) {
    const bool eligible = label >= k && label < rows;
    const int chosen =
        Team::best(eligible ? Candidate<T>{pivot_key(entry), label} : Candidate<T>{}).position;
    label = label == chosen ? k : label == k ? chosen : label;
    return chosen;
  }

  /// Two take turns, so that one barrier a step is enough.
  [[nodiscard]] __device__ T* buffer(int k) const { return scratch_ + (k & 1) * N; }

  /// Shows the team the first `live` entries of one lane's row.
  __device__ __forceinline__ const T* publish(const Row& row, int k, int live, bool own) const {
#pragma unroll
    for (int first = 0; first < N; first += kPerPacket) {
      Packet packet;
#pragma unroll
      for (int j = 0; j < kPerPacket; ++j) packet.values[j] = row[first + j];
      if (own && first < live) *reinterpret_cast<Packet*>(buffer(k) + first) = packet;
    }
    Team::sync();
    return buffer(k);
  }

  /// row[j - 1] = update(row[j], shown[j]), for j below `live` at least.
  template <class Update>
  __device__ __forceinline__ static void shift(Row& row, const T* shown, int live, Update update) {
#pragma unroll
    for (int first = 0; first < N; first += kPerPacket) {
      if (first >= live) break;
      const Packet packet = *reinterpret_cast<const Packet*>(shown + first);
#pragma unroll
      for (int j = 0; j < kPerPacket; ++j) {
        if (first + j > 0) row[first + j - 1] = update(row[first + j], packet.values[j]);
      }
    }
  }

  /// With few columns, each lane takes a row of one column at a time.
  __device__ static void substitute_by_rows(Matrix<T> l, bool unit_diagonal, Matrix<T> x) {
    const int i = Team::rank();
    const bool active = i < l.rows;
    const Divisor<T> divisor(active && !unit_diagonal ? l.value(i, i) : from_parts<T>(1));
#pragma unroll 1
    for (int j = 0; j < x.cols; ++j) {
      T rest = active ? x(i, j) : T{};
#pragma unroll 1
      for (int k = 0; k + 1 < l.rows; ++k) {
        const T solved = from_lane<kWidth>(unit_diagonal ? rest : divisor.divide(rest), k);
        if (active && i > k) rest = minus_product(rest, l.value(i, k), solved);
      }
      if (active) x(i, j) = unit_diagonal ? rest : divisor.divide(rest);
    }
  }

  T* scratch_;
};

}  // namespace lanewise::gpu
