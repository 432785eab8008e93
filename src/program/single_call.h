// A single call as a graph of one step.
#pragma once

#include "program/executable.h"

namespace lanewise {

/// On stacks of matrices. It reports failure only if asked to.
std::shared_ptr<Graph> graph_of_call(const Operation& operation, const Flags& flags,
                                     std::span<const ConstView> stacks, Axes batch,
                                     bool with_info = false);

/// All that decides the graph of a single call or of its derivative.
struct CallKey {
  const Operation* operation;
  Flags flags;
  std::vector<Index> rest;

  friend bool operator==(const CallKey&, const CallKey&) = default;
};

/// Keeps the last few. Each thread has its own, so no call takes a lock.
std::shared_ptr<const Executable> recent_executable(
    const CallKey& key, FunctionRef<std::shared_ptr<const Executable>()> make);

}  // namespace lanewise
