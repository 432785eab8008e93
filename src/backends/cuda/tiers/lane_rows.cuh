// A matrix in the registers of part of a warp, and the search for its pivots.
#pragma once

#include "backends/cuda/tiers/tier.cuh"

namespace lanewise::gpu {

/// The rows that a team eliminates. Lane l has the rows l, l + lanes, and so on.
template <class T>
class LaneRows {
 public:
  template <class Value>
  using ForEachRow = std::array<Value, kMostRowsInLane>;

  /// An object of its own. The compiler looks into one only once its indices are constants, and
  /// for that it must first see the sizes.
  struct Arrays {
    ForEachRow<std::array<T, kLongestRowInLane>> entries;
    ForEachRow<int> tags;
    ForEachRow<bool> is_pivot;
  };

  __device__ __forceinline__ LaneRows(const ExactLanes& team, Matrix<T> a, T* scratch,
                                      Arrays& arrays)
      : team_(team),
        a_(a),
        scratch_(scratch),
        entries_(arrays.entries),
        tags_(arrays.tags),
        is_pivot_(arrays.is_pivot) {
    each_row([&](int r) {
      unrolled(0, a.cols, [&](int j) { at(r, j) = a(std::min(row(r), a.rows - 1), j); });
      tags_[r] = row(r) < a.rows ? tag_of(row(r), row(r)) : ~row(r);
    });
  }

  template <class Visit>
  __device__ __forceinline__ void each_row(Visit visit) const {
    unrolled(0, divide_up(a_.rows, team_.size()), visit);
  }
  [[nodiscard]] __device__ int row(int r) const { return r * team_.size() + team_.rank(); }
  __device__ T& at(int r, int j) { return entries_[r][j]; }

  /// To row i of the tile.
  __device__ __forceinline__ void store(int r, int i) {
    constexpr int kEach = Packet<T>::kCount;
    if (a_.cols % kEach != 0) return unrolled(0, a_.cols, [&](int j) { a_(i, j) = at(r, j); });
    unrolled(0, a_.cols / kEach, [&](int p) {
      Packet<T> packet;
      unrolled(0, kEach, [&](int j) { packet.values[j] = at(r, p * kEach + j); });
      a_.packet(i, p * kEach) = packet;
    });
  }

  // Rows never move. Each has a position, where LAPACK's swaps would have put it.

  [[nodiscard]] __device__ bool is_done(int r) const { return tags_[r] < 0; }
  [[nodiscard]] __device__ int position(int r) const {
    return is_done(r) ? ~tags_[r] : position_in(tags_[r]);
  }

  /// Chooses the pivot of step k, which is then done, and returns the position that it had. Its
  /// row can be read from column `first` on.
  __device__ __forceinline__ int choose(int k, bool pivots, int first) {
    chosen_ = pivots ? largest_in_column(k) : tag_of(k, k);
    each_row([&](int r) {
      is_pivot_[r] = tags_[r] == chosen_;
      if (tags_[r] >= tag_of(k, 0)) tags_[r] = (chosen_ & ~kLastRow) | row(r);
      if (is_pivot_[r]) tags_[r] = ~k;
    });
    if (has_buffers()) {  // two take turns, so that one barrier a step is enough
      buffer_ = scratch_ + k % 2 * round_up(a_.cols, int{Packet<T>::kCount});
      each_row([&](int r) {
        if (is_pivot_[r]) unrolled(first, a_.cols, [&](int j) { buffer_[j] = at(r, j); });
      });
      team_.sync();
    }
    return position_in(chosen_);
  }

  [[nodiscard]] __device__ bool is_pivot(int r) const { return is_pivot_[r]; }
  /// Where the pivot's row was at the start.
  [[nodiscard]] __device__ int origin() const { return chosen_ & kLastRow; }
  /// An entry of that row, for the whole team.
  __device__ __forceinline__ T pivot_row(int j) {
    if (has_buffers()) return buffer_[j];
    T own = at(0, j);
    each_row([&](int r) { own = is_pivot_[r] ? at(r, j) : own; });
    return team_.from_rank(own, chosen_ & (team_.size() - 1));
  }

 private:
  static constexpr int kRowBits = 8, kLastRow = (1 << kRowBits) - 1;

  /// A whole warp passes a row round faster through shared memory than by shuffles.
  [[nodiscard]] __device__ bool has_buffers() const { return team_.size() == kWarp; }

  /// The earlier the position, the larger the tag. That of a row that is done is ~position.
  __device__ static int tag_of(int position, int row) {
    return (kLastRow - position) << kRowBits | row;
  }
  __device__ static int position_in(int tag) { return kLastRow - (tag >> kRowBits); }

  /// The tag of the largest entry, or on a tie of the first.
  __device__ __forceinline__ int largest_in_column(int k) {
    const auto key = [&](int r) { return is_done(r) ? 0 : pivot_key(at(r, k)); };
    Bits<T> largest = 0;
    each_row([&](int r) { largest = std::max(largest, key(r)); });
    largest = largest_across(team_.size(), largest);
    int first = -1;
    each_row([&](int r) { first = key(r) == largest ? std::max(first, tags_[r]) : first; });
    return largest_across(team_.size(), first);
  }

  const ExactLanes& team_;
  Matrix<T> a_;
  T* scratch_;
  ForEachRow<std::array<T, kLongestRowInLane>>& entries_;
  ForEachRow<int>& tags_;
  ForEachRow<bool>& is_pivot_;
  int chosen_ = 0;
  T* buffer_ = nullptr;
};

}  // namespace lanewise::gpu
