// A team at work on one matrix: its arrays, and the way in and out of them. One source serves part
// of a warp in shared memory and a block in either memory.
//
// Every step that writes ends by synchronising its team.
#pragma once

#include "backends/cuda/device/staging.cuh"
#include "backends/cuda/device/team.cuh"
#include "backends/cuda/workspace.h"

namespace lanewise::gpu {

/// Shares out the entries of a matrix, with neighbouring threads down a column.
template <class Team, class Visit>
__device__ void each_entry(const Team& team, int rows, int cols, Visit visit) {
  if (rows == 0) return;
  int j = 0;
#pragma unroll 1
  for (int i = team.rank();; i += team.size()) {
    for (; i >= rows && j < cols; i -= rows) ++j;
    if (j >= cols) return;
    visit(i, j);
  }
}

/// `use(i, fetch(i))` for i from `first` to `end` by `step`. The compiler cannot move a load above
/// a store, so the fetches are made several at a time.
template <int kAhead, class Fetch, class Use>
__device__ __forceinline__ void fetching_ahead(int first, int end, int step, Fetch fetch, Use use) {
  int i = first;
#pragma unroll 1
  for (; i + (kAhead - 1) * step < end; i += kAhead * step) {
    std::array<decltype(fetch(0)), kAhead> fetched;
#pragma unroll
    for (int k = 0; k < kAhead; ++k) fetched[k] = fetch(i + k * step);
#pragma unroll
    for (int k = 0; k < kAhead; ++k) use(i + k * step, fetched[k]);
  }
#pragma unroll 1
  for (; i < end; i += step) use(i, fetch(i));
}

/// A kernel runs whole, unless cuSOLVER does the arithmetic: then in stages, before and after that.
struct Stage {
  static constexpr int kWhole = -1;

  int number = kWhole;

  [[nodiscard]] __device__ bool is_whole() const { return number == kWhole; }
  [[nodiscard]] __device__ bool includes(int stage) const { return is_whole() || number == stage; }
};

/// What a launch tells every team.
struct Venue {
  void* global;
  Index global_count;
  Region<int> notes;
  /// If cuSOLVER has a turn: for each matrix, whether its result is to be made again.
  int* rejected;
  int log_lanes;
  Stage stage;
  Tiling tiling = {};
  Numbering numbering = {};
};

/// The arrays of one matrix. If they are all in shared memory, the compiler should know.
template <bool kAllShared>
struct Slot {
  const Venue& venue;
  int local;       ///< among the block's matrices
  Index position;  ///< along grid.x

  template <class T>
  __device__ Matrix<T> operator[](const Region<T>& region) const {
    T* data = shared_at<T>(kReservedBytes + static_cast<int>(region.offset) * venue.tiling.group) +
              local * region.stride;
    if (!kAllShared && region.is_global) {
      data = reinterpret_cast<T*>(static_cast<unsigned char*>(venue.global) +
                                  region.offset * venue.global_count) +
             number_of(venue.numbering, position) * region.stride;
    }
    return {data, 1, region.leading, region.rows, region.cols};
  }

  [[nodiscard]] __device__ int& note(Note which) const { return (*this)[venue.notes](which); }
};

template <class Team>
class Site : public Slot<std::same_as<Team, Lanes>> {
  static constexpr bool kInLanes = std::same_as<Team, Lanes>;
  using Own = Slot<kInLanes>;

 public:
  Team team;

  __device__ explicit Site(const Venue& venue)
      : Own(slot_of(venue, thread_index())), team(team_of(venue)) {
    if (venue.stage.includes(0) && team.rank() == 0) this->note(kInfo) = 0;
  }

  [[nodiscard]] __device__ Stage stage() const { return kInLanes ? Stage{} : this->venue.stage; }

  /// After cuSOLVER's turn, a whole run is only for the matrices that were rejected.
  [[nodiscard]] __device__ bool has_work() const {
    return kInLanes || this->venue.rejected == nullptr || !stage().is_whole() || rejected() != 0;
  }

  /// Into a region's columns from `first_column` on. The teams past the batch's end get zeros.
  template <class T>
  __device__ void load(const Operand& from, const Region<T>& to, int cols, int first_column = 0) {
    visit_entries(from, to.rows, cols, [&](const Own& slot, int i, int j, Index offset) {
      T& target = slot[to](i, first_column + j);
      if (!is_real(slot)) {
        target = T{};
      } else if (kInLanes && from.native) {
        start_copy(&target, static_cast<const T*>(from.data) + offset);
      } else {
        target = read<T>(from, offset);
      }
    });
    if constexpr (kInLanes) wait_for_copies();
    team.sync();
  }

  /// Writes `value_at(slot, i, j)` to each entry of a result that is present, or NaN throughout if
  /// the matrix has failed.
  template <class T, class ValueAt>
  __device__ void store(const Operand& to, int rows, int cols, ValueAt value_at) {
    if (to.data == nullptr) return;
    visit_entries(to, rows, cols, [&](const Own& slot, int i, int j, Index offset) {
      if (!is_real(slot)) return;
      write<T>(to, offset, slot.note(kInfo) == 0 ? value_at(slot, i, j) : not_a_number<T>());
    });
    team.sync();
  }

  /// The first failure stands. All of the team must agree on `info`.
  __device__ void fail_with(int info) {
    if (team.rank() == 0 && this->note(kInfo) == 0) this->note(kInfo) = info;
    team.sync();
  }

  /// Records whether cuSOLVER's result stands, and returns that.
  __device__ bool keep_if(bool is_right) const {
    if (team.rank() == 0) rejected() = is_right ? 0 : 1;
    return is_right;
  }

  /// Whether this thread is the one that writes what there is one of for each matrix.
  [[nodiscard]] __device__ bool speaks() const { return team.rank() == 0 && is_real(*this); }

  __device__ void report_to(const Report& status) const {
    if (speaks()) report(status, this->position, this->note(kInfo), this->note(kInfo) != 0);
  }

 private:
  [[nodiscard]] __device__ int& rejected() const {
    return this->venue.rejected[number_of(this->venue.numbering, this->position)];
  }

  __device__ static Team team_of(const Venue& venue) {
    if constexpr (kInLanes) {
      return Lanes(venue.log_lanes);
    } else {
      return {};
    }
  }

  __device__ static Own slot_of(const Venue& venue, int thread) {
    const int local = kInLanes ? thread >> venue.log_lanes : 0;
    return {venue, local, Index{blockIdx.x} * venue.tiling.group + local};
  }

  [[nodiscard]] __device__ bool is_real(const Own& slot) const {
    return !kInLanes || slot.position < this->venue.tiling.count;
  }

  /// A warp goes through all its teams' matrices together, in the order in which they lie.
  template <class Visit>
  __device__ void visit_entries(const Operand& operand, int rows, int cols, Visit visit) {
    if constexpr (kInLanes) {
      const int lane = thread_index() % kWarp;
      const Own first = slot_of(this->venue, thread_index() - lane);
      const int count = team.team_of(kWarp);
      const Walk walk(operand, rows, cols);
      const Index origin = offset_of(operand, first.position);
      const bool is_packed = walk.is_packed(operand, count);
#pragma unroll 1
      for (int number = lane; number < count * rows * cols; number += kWarp) {
        const Place at = walk.at(number);
        visit(Own{first.venue, first.local + at.slot, first.position + at.slot}, at.i, at.j,
              origin + (is_packed ? number : step_to(operand, at)));
      }
    } else {
      const bool down = goes_down(operand, rows, cols);
      each_entry(team, down ? rows : cols, down ? cols : rows, [&](int along, int across) {
        const int i = down ? along : across;
        const int j = down ? across : along;
        visit(*this, i, j, offset_of(operand, this->position, i, j));
      });
    }
  }
};

}  // namespace lanewise::gpu
