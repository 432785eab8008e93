// Runs a program as tasks, on slabs of the batch, so that its temporaries stay in the caches.
#pragma once

#include "program/operation.h"

namespace lanewise {

/// `arguments` are by slot, and `batch` is not empty. Outputs overlap nothing; one that the
/// program lacks gets zeros.
void replay(const Call& call, const Program& program, const Shape& batch,
            std::span<const ConstView> arguments, const Each<View>& outputs);

/// Runs an operation's own tasks, or replays its body.
void run_job(const Call& call, const Operation& operation, const Job& job, const Shape& batch);

}  // namespace lanewise
