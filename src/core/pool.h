// The thread pool.
#pragma once

#include <functional>

#include "core/function_ref.h"
#include "lanewise/dims.h"

namespace lanewise {

/// The threads that a piece of work may use. The default is the current one alone.
struct Team {
  int threads = 1;
  /// `Context::interrupted`. Without it, that of any `parallel_for` around this one holds.
  const std::function<bool()>* interrupted = nullptr;
};

/// For a long loop under `parallel_for`, on any thread: throws `Interrupted` if the caller has
/// asked for that, or another item has thrown.
void poll();

/// Calls `body` on each of [0, count), in the default floating-point mode. The calling thread
/// works too, and never waits for a worker to arrive, so any number of threads may call at once.
/// The first exception stops the rest and is rethrown here.
void parallel_for(const Team& team, Index count, FunctionRef<void(Index)> body);

}  // namespace lanewise
