// The arrays that a decomposition needs for each matrix, and where they are kept.
#pragma once

#include "backends/cuda/geometry.h"
#include "backends/cuda/queue.h"

namespace lanewise::gpu {

/// From the fastest to the one that always fits.
enum class Placement : std::uint8_t {
  lanes,   ///< part of a warp for each matrix, and all in shared memory
  block,   ///< a block for each, and the same
  split,   ///< a block for each, with only the vectors in shared memory
  global,  ///< and nothing in shared memory, so that it lasts from launch to launch
};

class Workspace {
 public:
  explicit Workspace(Placement placement, int lanes = 1, bool for_vendor = false);

  template <class T>
  Region<T> add(Index rows, Index cols = 1) {
    const Region<void> at = reserve(rows, cols, sizeof(T));
    return {at.offset, at.stride, at.leading, at.rows, at.cols, at.is_global};
  }

  [[nodiscard]] Placement placement() const { return placement_; }
  /// The threads for each matrix.
  [[nodiscard]] int lanes() const { return lanes_; }
  /// Whether cuSOLVER does the arithmetic, between launches of our kernel.
  [[nodiscard]] bool for_vendor() const { return for_vendor_; }
  [[nodiscard]] Region<int> notes() const { return notes_; }

  // For each matrix.
  [[nodiscard]] Index shared_bytes() const { return shared_bytes_; }
  [[nodiscard]] Index global_bytes() const { return global_bytes_; }

  /// The fastest empty workspace that has room for what `fill` adds. It depends on nothing else, so
  /// neither do a matrix's bits. Work that is shared out in larger pieces has a `grain` above 1.
  static Workspace choose(const Queue& queue, FunctionRef<void(Workspace&)> fill, int grain = 1);

 private:
  Region<void> reserve(Index rows, Index cols, int element_size);

  Placement placement_;
  int lanes_;
  bool for_vendor_;
  Index shared_bytes_ = 0, global_bytes_ = 0, longest_side_ = 0;
  Region<int> notes_;
};

/// The global part of a workspace, for one slab of a batch.
struct GlobalMemory {
  Temporary memory;
  Index count;

  GlobalMemory(const Queue& queue, const Workspace& workspace, const Shape& batch);

  /// With one batch axis.
  template <class T>
  [[nodiscard]] View view(const Region<T>& region, DType dtype) const {
    return {static_cast<std::byte*>(memory.data()) + region.offset * count,
            dtype,
            {count, region.rows, region.cols},
            {region.stride, 1, region.leading},
            memory.device()};
  }
};

}  // namespace lanewise::gpu
