// A team is the threads that share one matrix: one thread, part of a warp, or a block.
//
// The teams of a warp keep in step, so whether one synchronises must not depend on its own data.
// A reduction orders no memory accesses; only `sync` does.
#pragma once

#include "backends/cuda/device/scalar.cuh"

namespace lanewise::gpu {

/// A contender for pivot. The largest key wins, and on a tie the first position.
template <class T>
struct Candidate {
  Bits<T> key = 0;
  int position = std::numeric_limits<int>::max();

  [[nodiscard]] __device__ Candidate or_better(const Candidate& other) const {
    return other.key > key || (other.key == key && other.position < position) ? other : *this;
  }
};

struct OneThread {
  __device__ static int rank() { return 0; }
  __device__ static int size() { return 1; }
  __device__ static int index() { return thread_index(); }
  __device__ static int teams() { return block_size(); }

  __device__ static void sync() {}

  template <class Value, class Combine>
  __device__ static Value reduce(Value value, Combine /*combine*/) {
    return value;
  }

  template <class T>
  __device__ static Candidate<T> best(Candidate<T> own) {
    return own;
  }

  /// Whether it holds for a thread of this team or of one in step with it.
  __device__ static bool any_in_step(bool holds) { return holds; }
};

/// Part of a warp, of a width that is chosen at run time: a power of two.
class Lanes {
 public:
  /// How many loads a thread issues before it uses the first.
  static constexpr int kAhead = 4;

  __device__ explicit Lanes(int log_width) : log_width_(log_width) {}

  [[nodiscard]] __device__ int rank() const { return thread_index() & (size() - 1); }
  [[nodiscard]] __device__ int size() const { return 1 << log_width_; }
  /// Which team a thread belongs to, among those that begin at a thread 0.
  [[nodiscard]] __device__ int team_of(int thread) const { return thread >> log_width_; }

  __device__ __forceinline__ static void sync() { sync_warp(); }

  template <class Value, class Combine>
  __device__ Value reduce(Value value, Combine combine) const {
    return across_lanes(size(), value, combine);
  }

  __device__ static bool any_in_step(bool holds) { return any_in_warp(holds); }

 private:
  int log_width_;
};

/// The same in an exact kernel, where its width is a constant and its loops are unrolled.
struct ExactLanes : Lanes {
  using Lanes::Lanes;

  [[nodiscard]] __device__ int index() const { return team_of(thread_index()); }
  [[nodiscard]] __device__ int teams() const { return team_of(block_size()); }

  template <class Value>
  [[nodiscard]] __device__ Value from_rank(Value value, int source) const {
    return from_lane(size(), value, source);
  }
};

class BlockTeam {
 public:
  static constexpr int kAhead = 8;  ///< as its matrix may be in global memory

  __device__ static int rank() { return thread_index(); }
  __device__ static int size() { return block_size(); }
  __device__ static int index() { return 0; }
  __device__ static int teams() { return 1; }

  __device__ __forceinline__ static void sync() { sync_block(); }

  template <class Value, class Combine>
  __device__ Value reduce(Value value, Combine combine) {
    return across_warps(across_lanes(kWarp, value, combine), combine);
  }

  template <class Value>
  __device__ Value from_rank(Value value, int source) {
    auto* const shown = next_buffer<Value>();
    if (rank() == source) *shown = value;
    sync();
    return *shown;
  }

  /// Unlike the other reductions, this one is promised to synchronise as well.
  template <class T>
  __device__ Candidate<T> best(Candidate<T> own) {
    const Bits<T> key = largest_across(kWarp, own.key);
    const unsigned earliness = own.key == key ? ~static_cast<unsigned>(own.position) : 0;
    return across_warps(Candidate<T>{key, static_cast<int>(~largest_across(kWarp, earliness))},
                        [](Candidate<T> a, Candidate<T> b) { return a.or_better(b); });
  }

  __device__ bool any_in_step(bool holds) {
    return across_warps(any_in_warp(holds), [](bool a, bool b) { return a || b; });
  }

 private:
  /// Two take turns, so that a slow reader is safe from the next reduction's writers.
  template <class Value>
  __device__ Value* next_buffer() {
    constexpr int kBuffer = kReservedBytes / 2;
    static_assert(sizeof(Value) * (kMaxBlock / kWarp) <= kBuffer);
    buffer_ = kBuffer - buffer_;
    return shared_at<Value>(buffer_);
  }

  template <class Value, class Combine>
  __device__ Value across_warps(Value value, Combine combine) {
    auto* const values = next_buffer<Value>();
    if (rank() % kWarp == 0) values[rank() / kWarp] = value;
    sync();
    value = values[0];
#pragma unroll 1
    for (int warp = 1; warp < size() / kWarp; ++warp) value = combine(value, values[warp]);
    return value;
  }

  int buffer_ = 0;
};

/// Shares out the indices from `first` to `end`.
template <class Team, class Visit>
__device__ void share(const Team& team, int first, int end, Visit visit) {
#pragma unroll 1
  for (int i = first + team.rank(); i < end; i += team.size()) visit(i);
}

template <class Visit>
__device__ __forceinline__ void share(const ExactLanes& team, int first, int end, Visit visit) {
  unrolled(0, divide_up(end - first, team.size()), [&](int turn) {
    if (const int i = first + turn * team.size() + team.rank(); i < end) visit(i);
  });
}

/// Shares out the entries of a matrix. Each thread takes whole columns.
template <class Team, class Visit>
__device__ void share_entries(const Team& team, int rows, int cols, Visit visit) {
  share(team, 0, cols, [&](int j) {
#pragma unroll 2
    for (int i = 0; i < rows; ++i) visit(i, j);
  });
}

template <class Team>
__device__ bool any(Team& team, bool holds) {
  return team.reduce(holds ? 1 : 0, [](int a, int b) { return a | b; }) != 0;
}

template <class Team, class Value>
__device__ Value sum(Team& team, Value value) {
  return team.reduce(value, [](Value a, Value b) { return a + b; });
}

template <class Team, class T>
__device__ Largest<T> largest_of(Team& team, Largest<T> own) {
  return {team.reduce(own.bits, [](Bits<T> a, Bits<T> b) { return std::max(a, b); })};
}

}  // namespace lanewise::gpu
