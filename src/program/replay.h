// Runs a graph as tasks, on slabs of the batch, so that its temporaries stay in the caches.
#pragma once

#include "ir/operation.h"

namespace lanewise {

/// `batch` is not empty. Outputs overlap nothing; one that the graph lacks gets zeros.
/// `status.info` gets the graph's `info`. If it has none, any step that fails sets `status.flags`.
void replay(const Call& call, const Graph& graph, const Shape& batch,
            std::span<const ConstView> arguments, std::span<const View> outputs,
            const Status& status, Index fewest_in_slab = 1);

/// On a stack for each input and result of a loop that has been specialised.
void replay_loop(const Call& call, const Step& loop, std::span<const ConstView> inputs,
                 std::span<const View> results);

void replay_body(const Call& call, const Operation& operation, const Job& job);

/// Runs a small decomposition on a GPU as a generated kernel. False means that nothing was done.
bool run_as_kernel(const Call& call, const Operation& operation, const Job& job);

/// Runs an operation's own tasks, or replays its body.
inline void run_job(const Call& call, const Operation& operation, const Job& job) {
  if (call.device().kind != DeviceKind::cpu && run_as_kernel(call, operation, job)) return;
  return operation.run != nullptr ? operation.run(call, job) : replay_body(call, operation, job);
}

}  // namespace lanewise
