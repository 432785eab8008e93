// Launches a job that a team does in a workspace. Its `Plan` lays that out from the task, and the
// job adds the operands and `work(site)`.
#pragma once

#include <bit>

#include "backends/cuda/backend.h"
#include "backends/cuda/device/site.cuh"
#include "backends/cuda/kernels/launch.cuh"
#include "backends/cuda/vendor/vendor.h"

namespace lanewise::gpu {

template <class Job, class Team>
struct AtSite : Venue {
  Job job;

  __device__ void operator()() const {
    Site<Team> site(*this);
    if (site.has_work()) job.work(site);
  }
};

/// One slab of a task, with its workspace.
template <class Job>
struct Batch {
  Queue& queue;
  Shape shape;
  const Workspace& workspace;
  const typename Job::Plan& plan;
  GlobalMemory memory;
  View verdicts;  ///< if cuSOLVER has a turn: its `info`, and then `Venue::rejected`

  [[nodiscard]] Venue venue(Stage stage = {}) const {
    const int log_lanes = std::countr_zero(static_cast<unsigned>(workspace.lanes()));
    return {memory.memory.data(),
            memory.count,
            workspace.notes(),
            static_cast<int*>(verdicts.data()),
            log_lanes,
            stage};
  }

  template <class... Operands>
  void run(Stage stage, const Operands&... operands) const {
    const bool in_lanes = workspace.placement() == Placement::lanes;
    const auto bytes = static_cast<int>(workspace.shared_bytes());
    LaunchShape launched{{}, workspace.lanes()};
    if (in_lanes) {
      // Warps never wait for each other, so small blocks waste the least.
      const int teams = kWarp / workspace.lanes();
      const int warps =
          2 * teams * bytes < queue.shared_limit() / 2 && memory.count > teams ? 2 : 1;
      launched = {{.group = warps * teams}, warps * kWarp};
    }
    launched.shared.add_aligned(launched.tiling.group, bytes, 1);
    if (in_lanes) {
      launch<AtSite<Job, Lanes>>(queue, shape, launched, venue(stage), plan, operands...);
    } else {
      launch<AtSite<Job, BlockTeam>>(queue, shape, launched, venue(stage), plan, operands...);
    }
  }

  /// Runs the job whole or, if the workspace is cuSOLVER's, with its `calls` between the stages.
  template <class... Calls>
  auto around(Calls... calls) const {
    return [this, calls...](const auto&... operands) {
      int stage = workspace.for_vendor() ? 0 : Stage::kWhole;
      run({stage}, operands...);
      if constexpr (kHasVendor) {
        if (workspace.for_vendor()) (..., (calls(), run({++stage}, operands...)));
      }
    };
  }
};

template <class Job, class Task>
Workspace workspace_for(const Queue& queue, const Task& task, bool by_vendor, int grain = 1) {
  if (by_vendor) return Workspace(Placement::global, kMaxBlock, true);
  return Workspace::choose(
      queue, [&](Workspace& tried) { [[maybe_unused]] const typename Job::Plan plan(task, tried); },
      grain);
}

/// Calls `visit(batch, part)` on each slab of a task. If that was cuSOLVER's turn, it calls it
/// again for our own kernel to take the matrices that failed their check, so the host need not
/// wait.
template <class Job, class Task, class Visit>
void decompose(Queue& queue, const Task& task, Workspace workspace, Visit visit) {
  const typename Job::Plan plan(task, workspace);
  in_slabs(queue, task, workspace.global_bytes(), [&](const Task& part) {
    const Shape shape = operands_of(part).result().batch_shape();
    const Temporary verdicts = workspace.for_vendor()
                                   ? queue.temporary(DType::int32, {element_count(shape), 1, 1})
                                   : Temporary{};
    visit(Batch<Job>{queue, shape, workspace, plan, {queue, workspace, shape}, verdicts}, part);
    if (!verdicts) return;
    Workspace own(Placement::global, kMaxBlock);
    const typename Job::Plan own_plan(task, own);
    visit(Batch<Job>{queue, shape, own, own_plan, {queue, own, shape}, verdicts}, part);
  });
}

}  // namespace lanewise::gpu
