#include "backends/cuda/workspace.h"

#include <algorithm>
#include <bit>

namespace lanewise::gpu {

Workspace::Workspace(Placement placement, int lanes, bool for_vendor)
    : placement_(placement), lanes_(lanes), for_vendor_(for_vendor), notes_(add<int>(kNotes)) {}

Region<void> Workspace::reserve(Index rows, Index cols, int element_size) {
  if (rows * cols == 0) return {.rows = narrow(rows), .cols = narrow(cols)};
  const bool is_vector = cols == 1;
  const bool is_global =
      placement_ == Placement::global || (placement_ == Placement::split && !is_vector);
  const Index leading = is_global || is_vector ? rows : rows | 1;
  Index stride = leading * cols;
  if (placement_ == Placement::lanes && lanes_ < kWarp) {
    // An odd multiple of the lanes apart, a warp's teams share no bank.
    const Index unit = is_vector ? 1 : lanes_;
    stride = (divide_up(stride, unit) | 1) * unit;
  }
  Index& used = is_global ? global_bytes_ : shared_bytes_;
  const Index offset = round_up<Index>(used, is_global ? kPacketBytes : element_size);
  used = offset + stride * element_size;
  longest_side_ = std::max({longest_side_, rows, cols});
  return {offset, narrow(stride), narrow(leading), narrow(rows), narrow(cols), is_global};
}

Workspace Workspace::choose(const Queue& queue, FunctionRef<void(Workspace&)> fill, int grain) {
  constexpr Index kLongestForLanes = 256;  // which keeps a `Walk` exact
  const auto filled = [&](Workspace workspace) {
    fill(workspace);
    return workspace;
  };
  const Index room =
      std::min(queue.tuning().shared_workspace, queue.shared_limit() - kReservedBytes);
  const Workspace whole = filled(Workspace(Placement::block));
  const Index wanted = divide_up(whole.shared_bytes_, Index{queue.tuning().lane_bytes} * grain);
  const auto lanes =
      static_cast<int>(std::bit_ceil<std::uint64_t>(std::min<Index>(wanted, kMaxBlock)));

  const Workspace in_lanes(Placement::lanes, lanes);
  if (lanes <= kWarp && whole.longest_side_ <= kLongestForLanes &&
      filled(in_lanes).shared_bytes_ * (kWarp / lanes) <= room) {
    return in_lanes;
  }
  const int threads = std::max(lanes, kWarp);
  if (whole.shared_bytes_ <= room) return Workspace(Placement::block, threads);
  const Workspace split(Placement::split, threads);
  return filled(split).shared_bytes_ <= room ? split : Workspace(Placement::global, threads);
}

GlobalMemory::GlobalMemory(const Queue& queue, const Workspace& workspace, const Shape& batch)
    : count(element_count(batch)) {
  if (workspace.global_bytes() == 0) return;
  memory = queue.temporary(DType::int32, {count, workspace.global_bytes() / Index{sizeof(int)}});
}

}  // namespace lanewise::gpu
