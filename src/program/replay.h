// Runs a program as tasks, on slabs of the batch, so that its temporaries stay in the caches.
#pragma once

#include "program/operation.h"

namespace lanewise {

/// `arguments` are by slot, and `batch` is not empty. Outputs overlap nothing; one that the
/// program lacks gets zeros. `status` hears of the first step that fails in each item.
void replay(const Call& call, const Program& program, const Shape& batch,
            std::span<const ConstView> arguments, std::span<const View> outputs,
            const Status& status, Index fewest_in_slab = 1);

void replay_body(const Call& call, const Operation& operation, const Job& job);

/// Runs an operation's own tasks, or replays its body.
inline void run_job(const Call& call, const Operation& operation, const Job& job) {
  return operation.run != nullptr ? operation.run(call, job) : replay_body(call, operation, job);
}

}  // namespace lanewise
